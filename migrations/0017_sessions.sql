-- People who have signed in through OpenID Connect.

CREATE TABLE IF NOT EXISTS tickline_sessions (
  id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
  -- SHA-256 of 256 random bits, as for a token.
  hash CHAR(64) NOT NULL,
  name VARCHAR(200) NOT NULL,
  issuer TEXT NOT NULL,
  subject VARCHAR(255) NOT NULL,
  -- A JSON array of the person's groups that had a grant. Rights are not stored, so that they follow the settings.
  member_of MEDIUMTEXT NOT NULL,
  client VARCHAR(16) NOT NULL,
  created_at DATETIME(3) NOT NULL,
  expires_at DATETIME(3) NOT NULL,
  PRIMARY KEY (id),
  UNIQUE KEY by_hash (hash),
  KEY by_name (name),
  KEY by_time (expires_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
