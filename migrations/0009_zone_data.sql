-- Which release of the time zone data the services on each machine go by. A running service renews its row.
CREATE TABLE IF NOT EXISTS tickline_zone_data (
  host VARCHAR(255) NOT NULL,
  version VARCHAR(40) NOT NULL,
  seen_at DATETIME(3) NOT NULL,
  PRIMARY KEY (host, version)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
