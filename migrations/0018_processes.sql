-- The dispatchers and trackers that are running. Each process holds the named lock `id` for as long as it lives, and
-- deletes its rows when it stops in good order. So a row whose lock is free tells of a death.
CREATE TABLE IF NOT EXISTS tickline_processes (
  id VARCHAR(64) NOT NULL,
  role VARCHAR(16) NOT NULL,
  PRIMARY KEY (id, role)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
