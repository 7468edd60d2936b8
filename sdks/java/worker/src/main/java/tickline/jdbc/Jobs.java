package tickline.jdbc;

import static java.util.stream.Collectors.joining;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import tickline.JsonCodec;
import tickline.TicklineException;
import tickline.internal.Limits;

/**
 * The jobs of one line, as rows of {@code tickline_jobs}. It never commits, so inside a transaction its writes commit
 * or roll back with yours. It is immutable.
 *
 * <pre>{@code
 * Jobs.on(connection, "orders").schedule(Job.named("close-42").handler("close").after(Duration.ofMinutes(30)));
 * }</pre>
 *
 * What the database refuses gives a {@link TicklineException}, whose message names the rule that was broken.
 */
public final class Jobs {
    /** Lends the connection of the caller's transaction. */
    public interface Connections {
        <T> T use(SqlFunction<T> work) throws SQLException;
    }

    @FunctionalInterface
    public interface SqlFunction<T> {
        T apply(Connection connection) throws SQLException;
    }

    /** An operator may have set these, so they change only if the job names them. */
    private static final Set<String> KEPT = Set.of("paused", "managed_by");
    /** Runs one statement in UTC, first for MariaDB and then for MySQL. A session's zone is ambiguous once a year. */
    private static final String INSERT =
            "/*M! SET STATEMENT time_zone = '+00:00' FOR */ INSERT /*+ SET_VAR(time_zone = '+00:00') */ INTO ";

    private static final int STATEMENT_ROWS = 500;
    private static final int STATEMENT_CHARS = 512 << 10;

    private final Connections connections;
    private final String line;
    private final String table;
    private final JsonCodec codec;

    private Jobs(Connections connections, String line, String table, JsonCodec codec) {
        this.connections = Objects.requireNonNull(connections);
        this.line = Limits.requireLine(line);
        this.table = table;
        this.codec = Objects.requireNonNull(codec);
    }

    /** Works on this connection, and never closes it. It is cheap to make one for each transaction. */
    public static Jobs on(Connection connection, String line) {
        return using(
                new Connections() {
                    @Override
                    public <T> T use(SqlFunction<T> work) throws SQLException {
                        return work.apply(connection);
                    }
                },
                line);
    }

    /** For a framework that knows the present transaction's connection. */
    public static Jobs using(Connections connections, String line) {
        return new Jobs(connections, line, "tickline_jobs", JsonCodec.standard());
    }

    /** The jobs of another line. */
    public Jobs line(String other) {
        return new Jobs(connections, other, table, codec);
    }

    /** For Tickline's table in another schema of the server, or for a team's view. A null schema is the connection's. */
    public Jobs table(String schema, String name) {
        return new Jobs(connections, line, (schema == null ? "" : quoted(schema) + ".") + quoted(name), codec);
    }

    /** How payloads are written. The default is {@link JsonCodec#standard}. */
    public Jobs json(JsonCodec json) {
        return new Jobs(connections, line, table, json);
    }

    /**
     * Adds the job, or replaces the definition of the one with its name. Columns that the job does not set go back to
     * their defaults, except {@code paused} and {@code managed_by}.
     */
    public void schedule(Job job) {
        scheduleAll(List.of(job));
    }

    /** As {@link #schedule}, with up to 500 jobs in a statement. Of two with one name, the later counts. */
    public void scheduleAll(Collection<Job> jobs) {
        // In the order of the primary key, so that two such calls cannot deadlock.
        List<Map<String, Cell>> rows = jobs.stream()
                .sorted(Comparator.comparing(Job::name))
                .map(this::row)
                .toList();
        run("schedule " + (rows.size() == 1 ? "a job" : rows.size() + " jobs"), connection -> {
            List<Map<String, Cell>> alike = new ArrayList<>();
            long chars = 0;
            for (Map<String, Cell> row : rows) {
                if (!alike.isEmpty()
                        && (alike.size() == STATEMENT_ROWS
                                || chars > STATEMENT_CHARS
                                || !keepsTheSame(row, alike.get(0)))) {
                    upsert(connection, alike);
                    alike.clear();
                    chars = 0;
                }
                alike.add(row);
                chars += row.values().stream()
                        .mapToInt(cell -> String.valueOf(cell.value()).length())
                        .sum();
            }
            return alike.isEmpty() ? 0 : upsert(connection, alike);
        });
    }

    /** Moves the job, and tells whether there is one of that name. A one-shot that has fired will fire again. */
    public boolean reschedule(String name, When when) {
        Map<String, Cell> cells = when.cells();
        String changes = When.COLUMNS.stream()
                .map(column -> column + " = "
                        + (cells.containsKey(column) ? cells.get(column).sql() : "NULL"))
                .collect(joining(", "));
        List<Object> values = List.of(cells.values().iterator().next().value(), line, name);
        String sql = "UPDATE " + table + " SET " + changes + " WHERE line = ? AND name = ?";
        return run("move the job " + name, connection -> update(connection, sql, values)) > 0;
    }

    /**
     * Deletes the job, and tells whether there was one of that name, which may have fired already. Its unreleased runs
     * and pending retries are withdrawn. An attempt that is running goes on to its end.
     */
    public boolean cancel(String name) {
        return cancelAll(List.of(name)) > 0;
    }

    /** As {@link #cancel}. It tells how many of the jobs there were. */
    public int cancelAll(Collection<String> names) {
        return run("cancel jobs", connection -> {
            int deleted = 0;
            for (List<String> some : slices(names)) {
                deleted += update(connection, "DELETE FROM " + table + whereNamed(some), lineAnd(some));
            }
            return deleted;
        });
    }

    /**
     * Internal: it is public only for the Spring Boot starter, and may change in any release.
     *
     * <p>Makes these the jobs that the manager has in this line. Any number of processes may do so at once. A job that
     * is as it should be is not changed, and one that is paused stays so.
     *
     * @param prune whether to delete the manager's other jobs
     * @throws TicklineException if one of the names belongs to another manager, before anything is written
     */
    public void keepInStep(String manager, Collection<Job> jobs, boolean prune) {
        List<Job> managed = jobs.stream().map(job -> job.managedBy(manager)).toList();
        Set<String> names = new TreeSet<>(jobs.stream().map(Job::name).toList());
        for (List<String> some : slices(names)) {
            List<Object> values = lineAnd(some);
            values.add(manager);
            List<String> foreign = select(
                    "CONCAT(name, ' is managed by ', managed_by)", whereNamed(some) + " AND managed_by <> ?", values);
            if (!foreign.isEmpty()) {
                throw new TicklineException(
                        "in line " + line + ", " + String.join(", and ", foreign) + ", not by " + manager
                                + "; choose another name, or clear that job's managed_by",
                        null);
            }
        }
        scheduleAll(managed);
        if (prune) {
            // Found without locks and deleted by key, so that the line's other jobs are not held up.
            List<String> owned = select("name", " WHERE line = ? AND managed_by = ?", List.of(line, manager));
            cancelAll(owned.stream().filter(name -> !names.contains(name)).toList());
        }
    }

    private Map<String, Cell> row(Job job) {
        Map<String, Cell> row = new HashMap<>(job.cells(codec));
        row.put("line", Cell.of(line));
        row.put("name", Cell.of(job.name()));
        return row;
    }

    private static boolean keepsTheSame(Map<String, Cell> row, Map<String, Cell> other) {
        return KEPT.stream().allMatch(column -> row.containsKey(column) == other.containsKey(column));
    }

    private int upsert(Connection connection, List<Map<String, Cell>> rows) throws SQLException {
        Set<String> columns = new TreeSet<>();
        rows.forEach(row -> columns.addAll(row.keySet()));
        List<Object> values = new ArrayList<>();
        List<String> tuples = new ArrayList<>();
        for (Map<String, Cell> row : rows) {
            tuples.add(columns.stream()
                    .map(column -> row.containsKey(column) ? row.get(column).sql() : "DEFAULT")
                    .collect(joining(", ", "(", ")")));
            columns.stream()
                    .filter(row::containsKey)
                    .forEach(column -> values.add(row.get(column).value()));
        }
        // VALUES() of a column that the statement leaves out is that column's default.
        String changes = Job.COLUMNS.stream()
                .filter(column -> columns.contains(column) || !KEPT.contains(column))
                .map(column -> column + " = VALUES(" + column + ")")
                .collect(joining(", "));
        String sql = INSERT + table + " (" + String.join(", ", columns) + ") VALUES " + String.join(", ", tuples)
                + " ON DUPLICATE KEY UPDATE " + changes;
        return update(connection, sql, values);
    }

    private List<String> select(String expression, String where, List<Object> values) {
        return run("read the jobs", connection -> {
            try (PreparedStatement statement =
                    connection.prepareStatement("SELECT " + expression + " FROM " + table + where)) {
                bind(statement, values);
                try (ResultSet rows = statement.executeQuery()) {
                    List<String> found = new ArrayList<>();
                    while (rows.next()) {
                        found.add(rows.getString(1));
                    }
                    return found;
                }
            }
        });
    }

    private <T> T run(String purpose, SqlFunction<T> work) {
        try {
            return connections.use(work);
        } catch (SQLException e) {
            String remedy = e.getErrorCode() == KeyTable.NO_SUCH_TABLE
                    ? "; run tickline migrate, or name the schema that has the table"
                    : "";
            throw new TicklineException("cannot " + purpose + " in line " + line + ": " + e.getMessage() + remedy, e);
        }
    }

    private static int update(Connection connection, String sql, List<Object> values) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            bind(statement, values);
            return statement.executeUpdate();
        }
    }

    private static void bind(PreparedStatement statement, List<Object> values) throws SQLException {
        for (int index = 0; index < values.size(); index++) {
            statement.setObject(index + 1, values.get(index));
        }
    }

    private static List<List<String>> slices(Collection<String> names) {
        List<String> sorted = List.copyOf(new TreeSet<>(names));
        List<List<String>> slices = new ArrayList<>();
        for (int start = 0; start < sorted.size(); start += STATEMENT_ROWS) {
            slices.add(sorted.subList(start, Math.min(sorted.size(), start + STATEMENT_ROWS)));
        }
        return slices;
    }

    private static String whereNamed(List<String> names) {
        return " WHERE line = ? AND name IN (" + String.join(", ", Collections.nCopies(names.size(), "?")) + ")";
    }

    private List<Object> lineAnd(List<String> names) {
        List<Object> values = new ArrayList<>(List.of(line));
        values.addAll(names);
        return values;
    }

    private static String quoted(String identifier) {
        return "`" + identifier.replace("`", "``") + "`";
    }
}
