package tickline.jdbc;

import java.io.ByteArrayOutputStream;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * The statements on {@code tickline_idempotency}, which every SDK uses alike. A completion is cut into parts, so that
 * no statement nears {@code max_allowed_packet}. Part 0 is also the key's lock, and is NULL until the work is done.
 */
final class KeyTable {
    static final int NO_SUCH_TABLE = 1146;

    private static final int PART_BYTES = 512 << 10;

    record Part(String key, long index) {}

    private final Connection connection;

    KeyTable(Connection connection) {
        this.connection = connection;
    }

    void createIfMissing() throws SQLException {
        try {
            execute("SELECT run_key, part, parts, completion, created_at FROM tickline_idempotency LIMIT 0");
        } catch (SQLException e) {
            if (e.getErrorCode() != NO_SUCH_TABLE) {
                throw e;
            }
            execute(ExactlyOnce.CREATE_TABLE);
        }
    }

    /** Has the server end the session if this process falls silent, which frees the keys of a frozen worker. */
    void limitSilence(long seconds) throws SQLException {
        execute("SET @tickline_wait = @@SESSION.wait_timeout, @tickline_read = @@SESSION.net_read_timeout, "
                + "@tickline_write = @@SESSION.net_write_timeout, SESSION wait_timeout = " + seconds
                + ", SESSION net_read_timeout = " + seconds + ", SESSION net_write_timeout = " + seconds);
    }

    void restoreTimeouts() throws SQLException {
        execute(
                "SET SESSION wait_timeout = @tickline_wait, net_read_timeout = @tickline_read, net_write_timeout = @tickline_write");
    }

    /** Waits for any other transaction that has the key. Returns what one has committed, or null. */
    byte[] lock(String key) throws SQLException {
        // An upsert takes the exclusive lock at once, where failed inserts would share theirs and deadlock. It changes
        // the row that it finds, as only then does its count tell that from an insert.
        String upsert = "INSERT INTO tickline_idempotency (run_key, part, created_at) VALUES (?, 0, UTC_TIMESTAMP()) "
                + "ON DUPLICATE KEY UPDATE created_at = created_at + INTERVAL 1 SECOND";
        if (update(upsert, key) == 1) {
            return null;
        }
        ByteArrayOutputStream whole = new ByteArrayOutputStream();
        long parts = 1;
        for (long part = 0; part < parts; part++) {
            try (PreparedStatement select = prepare(
                            "SELECT parts, completion FROM tickline_idempotency WHERE run_key = ? AND part = ? FOR UPDATE",
                            key,
                            part);
                    ResultSet row = select.executeQuery()) {
                if (!row.next()) {
                    throw new SQLException("part " + part + " of the key's row in tickline_idempotency is missing");
                }
                byte[] bytes = row.getBytes(2);
                if (bytes == null) {
                    return null;
                }
                parts = part == 0 ? row.getLong(1) : parts;
                whole.writeBytes(bytes);
            }
        }
        return whole.toByteArray();
    }

    /** Writes the completion of a locked key. False if the lock's row is gone, and with it the transaction. */
    boolean complete(String key, byte[] completion) throws SQLException {
        int parts = (completion.length + PART_BYTES - 1) / PART_BYTES;
        String head =
                "UPDATE tickline_idempotency SET parts = ?, completion = ? WHERE run_key = ? AND part = 0 AND completion IS NULL";
        if (update(head, parts, part(completion, 0), key) == 0) {
            return false;
        }
        for (int part = 1; part < parts; part++) {
            update(
                    "REPLACE INTO tickline_idempotency (run_key, part, completion, created_at) VALUES (?, ?, ?, UTC_TIMESTAMP())",
                    key,
                    part,
                    part(completion, part));
        }
        return true;
    }

    /** Takes no locks, so it never waits for a handler's transaction. */
    List<Part> olderThan(long seconds, int most) throws SQLException {
        String sql =
                "SELECT run_key, part FROM tickline_idempotency WHERE created_at < UTC_TIMESTAMP() - INTERVAL ? SECOND "
                        + "ORDER BY created_at, run_key, part LIMIT ?";
        try (PreparedStatement select = prepare(sql, seconds, most);
                ResultSet rows = select.executeQuery()) {
            List<Part> old = new ArrayList<>();
            while (rows.next()) {
                old.add(new Part(rows.getString(1), rows.getLong(2)));
            }
            return old;
        }
    }

    int delete(Part part) throws SQLException {
        return update("DELETE FROM tickline_idempotency WHERE run_key = ? AND part = ?", part.key(), part.index());
    }

    private static byte[] part(byte[] whole, int index) {
        return Arrays.copyOfRange(whole, index * PART_BYTES, Math.min(whole.length, (index + 1) * PART_BYTES));
    }

    private void execute(String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    private int update(String sql, Object... values) throws SQLException {
        try (PreparedStatement statement = prepare(sql, values)) {
            return statement.executeUpdate();
        }
    }

    private PreparedStatement prepare(String sql, Object... values) throws SQLException {
        PreparedStatement statement = connection.prepareStatement(sql);
        for (int index = 0; index < values.length; index++) {
            statement.setObject(index + 1, values[index]);
        }
        return statement;
    }
}
