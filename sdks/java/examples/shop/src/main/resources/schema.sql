CREATE TABLE IF NOT EXISTS orders (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  item VARCHAR(100) NOT NULL,
  quantity INT NOT NULL,
  state VARCHAR(10) NOT NULL DEFAULT 'open'
);

CREATE TABLE IF NOT EXISTS stock (
  item VARCHAR(100) NOT NULL PRIMARY KEY,
  quantity INT NOT NULL
);

-- One row each time that an order's timeout is handled. Nothing here would stop a second.
CREATE TABLE IF NOT EXISTS timeouts (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  order_id BIGINT NOT NULL,
  closed BOOLEAN NOT NULL
);

INSERT IGNORE INTO stock (item, quantity) VALUES ('tea', 100);
