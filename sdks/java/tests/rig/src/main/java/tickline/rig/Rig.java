package tickline.rig;

import java.net.URI;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.awaitility.Awaitility;

/** Tickline's services for this JVM's tests, on a schema and a topic prefix of their own. */
public final class Rig {
    public static final String BROKERS = variable("TICKLINE_TEST_KAFKA_BROKERS");
    public static final String PROGRAM = variable("TICKLINE_BIN");
    /** The schema, and the prefix of topics. */
    public static final String NAME = "java" + UUID.randomUUID().toString().substring(0, 8);

    public static final String JAVA =
            Path.of(System.getProperty("java.home"), "bin", "java").toString();

    private static final URI MYSQL = URI.create(variable("TICKLINE_TEST_MYSQL_URL"));
    private static final List<Child> children = new CopyOnWriteArrayList<>();
    private static final Admin admin = Admin.create(Map.of("bootstrap.servers", BROKERS));

    static {
        query(url("mysql", ""), "CREATE DATABASE " + NAME);
        Runtime.getRuntime().addShutdownHook(new Thread(Rig::cleanUp));
        String database = "mysql://" + MYSQL.getRawAuthority() + "/" + NAME;
        start(new ProcessBuilder(PROGRAM, "migrate"), Map.of("TICKLINE_DATABASE_URL", database))
                .awaitSuccess();
        start(
                new ProcessBuilder(PROGRAM, "serve", "--role", "scanner,dispatcher,tracker", "--listen", "127.0.0.1:0"),
                Map.of("TICKLINE_DATABASE_URL", database));
    }

    private Rig() {}

    /** The session is in UTC+8, which the driver does not know. The tests' JVM is in Los Angeles. */
    public static String jdbcUrl() {
        return jdbcUrl("mysql");
    }

    public static String jdbcUrl(String driver) {
        return url(driver, NAME) + "&sessionVariables=time_zone='" + (driver.equals("mysql") ? "%2B" : "+") + "08:00'";
    }

    /** Runs a statement. Each row is its values with spaces between them. */
    public static List<String> sql(String statement, Object... values) {
        return query(jdbcUrl(), statement, values);
    }

    public static Admin kafka() {
        return admin;
    }

    /** Starts a program with the variables that a worker reads, and these. */
    public static Child start(ProcessBuilder command, Map<String, String> variables) {
        command.environment().keySet().removeIf(name -> name.startsWith("TICKLINE_"));
        command.environment().putAll(Map.of("TICKLINE_KAFKA_BROKERS", BROKERS, "TICKLINE_TOPIC_PREFIX", NAME));
        command.environment().putAll(variables);
        Child child = Child.start(command);
        children.add(child);
        return child;
    }

    public static void await(String what, Callable<Boolean> condition) {
        Awaitility.await(what)
                .atMost(Duration.ofMinutes(3))
                .pollInSameThread()
                .pollInterval(Duration.ofMillis(200))
                .until(condition);
    }

    /** Waits until the line's history has so many ended runs. Returns the columns of each, by the jobs' names. */
    public static List<String> awaitRuns(String line, int runs, String columns) {
        String from = " FROM tickline_run_history WHERE line = ? AND state IN ('succeeded', 'failed', 'skipped')";
        await(
                runs + " ended runs in " + line,
                () -> sql("SELECT 1" + from, line).size() >= runs);
        return sql("SELECT " + columns + from + " ORDER BY name, run_key", line);
    }

    private static String url(String driver, String schema) {
        String[] login = MYSQL.getRawUserInfo().split(":", 2);
        return "jdbc:" + driver + "://" + MYSQL.getHost() + ":" + MYSQL.getPort() + "/" + schema + "?user=" + login[0]
                + "&password=" + (login.length > 1 ? login[1] : "") + "&allowPublicKeyRetrieval=true&sslMode="
                + (driver.equals("mysql") ? "DISABLED" : "disable");
    }

    private static List<String> query(String url, String sql, Object... values) {
        try (Connection connection = DriverManager.getConnection(url);
                PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int index = 0; index < values.length; index++) {
                statement.setObject(index + 1, values[index]);
            }
            List<String> rows = new ArrayList<>();
            ResultSet result = statement.execute() ? statement.getResultSet() : null;
            while (result != null && result.next()) {
                StringJoiner row = new StringJoiner(" ");
                for (int column = 1; column <= result.getMetaData().getColumnCount(); column++) {
                    row.add(result.getString(column));
                }
                rows.add(row.toString());
            }
            return rows;
        } catch (SQLException e) {
            throw new IllegalStateException(sql, e);
        }
    }

    private static void cleanUp() {
        children.forEach(Child::close);
        query(url("mysql", ""), "DROP DATABASE " + NAME);
        try (Admin closing = admin) {
            List<String> own = closing.listTopics().names().get().stream()
                    .filter(topic -> topic.startsWith(NAME + "."))
                    .toList();
            closing.deleteTopics(own).all().get();
        } catch (ExecutionException | InterruptedException e) {
            System.err.println("cannot delete the topics of " + NAME + ": " + e);
        }
    }

    private static String variable(String name) {
        return Objects.requireNonNull(
                System.getenv(name), name + " is not set; run the tests through sdks/with-servers");
    }
}
