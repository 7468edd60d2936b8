package tickline.system;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static tickline.rig.Rig.sql;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;
import tickline.rig.Child;
import tickline.rig.Rig;

/** The example shop, in JVMs that are in Auckland, with sessions in UTC+8. */
class ShopTest {
    private static final String TOPICS = Rig.NAME + ".line.shop.";
    private static final Map<String, Object> KAFKA = Map.of("bootstrap.servers", Rig.BROKERS);

    private final HttpClient http = HttpClient.newHttpClient();
    private String front;

    @Test
    void unpaidOrdersAreClosedExactlyOnceWhileWorkersAreKilled() throws Exception {
        try (Child web = shop("--server.port=0", "--tickline.worker.enabled=false")) {
            web.awaitOutput("Started Shop");
            Matcher port = Pattern.compile("started on port (\\d+)").matcher(web.output());
            assertThat(port.find()).isTrue();
            front = "http://127.0.0.1:" + port.group(1);

            // The shop schedules before it looks at the stock, so this rolls a job back.
            assertThat(post("/orders?item=tea&quantity=101").statusCode()).isEqualTo(409);
            assertThat(sql("SELECT id FROM orders UNION SELECT name FROM tickline_jobs WHERE line = 'shop'"))
                    .isEmpty();

            List<String> orders = new ArrayList<>();
            for (int count = 0; count < 8; count++) {
                orders.add(post("/orders?item=tea&quantity=5").body());
            }
            String paid = orders.remove(0);
            assertThat(post("/orders/" + paid + "/payment").statusCode()).isEqualTo(200);
            // Each unpaid order has a job that is due in 30 minutes, whatever the zones.
            assertThat(
                            sql(
                                    "SELECT name FROM tickline_jobs WHERE line = 'shop' AND run_at_ms / 1000 - UNIX_TIMESTAMP() BETWEEN 1500 AND 1801"))
                    .containsExactlyInAnyOrderElementsOf(
                            orders.stream().map(order -> "close-" + order).toList());
            sql("UPDATE tickline_jobs SET run_at_ms = UNIX_TIMESTAMP() * 1000 WHERE line = 'shop'");

            killAWorkerInsideItsTransactions();
            try (Child killed = worker()) {
                assertThat(Rig.awaitRuns("shop", 7, "state, attempts")).containsOnly("succeeded 1");
            }
            deliverEveryRunAgainToANewWorker();

            assertThat(sql("SELECT order_id FROM timeouts")).containsExactlyInAnyOrderElementsOf(orders);
            assertThat(sql("SELECT state, COUNT(*) FROM orders GROUP BY state ORDER BY state"))
                    .containsExactly("closed 7", "paid 1");
            assertThat(sql("SELECT quantity FROM stock")).containsExactly("95");
            assertThat(post("/orders/" + orders.get(0) + "/payment").statusCode())
                    .isEqualTo(409);
        }
    }

    /** With the stock locked, handlers come to a halt after their first writes. */
    private static void killAWorkerInsideItsTransactions() throws Exception {
        try (Connection connection = DriverManager.getConnection(Rig.jdbcUrl());
                Statement statement = connection.createStatement()) {
            connection.setAutoCommit(false);
            statement.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED");
            statement.execute("SELECT * FROM stock FOR UPDATE");
            try (Child killed = worker()) {
                Rig.await("seven handlers to have written", () -> {
                    try (var rows = statement.executeQuery("SELECT COUNT(*) FROM timeouts")) {
                        return rows.next() && rows.getInt(1) == 7;
                    }
                });
            }
            connection.rollback();
        }
        assertThat(sql("SELECT 1 FROM timeouts")).isEmpty();
    }

    /** As after a death between a commit and its report, which is too short a time to aim a kill at. */
    private static void deliverEveryRunAgainToANewWorker() {
        try (Consumer<String, String> runs = fromTheStart("runs");
                Consumer<String, String> events = fromTheStart("events");
                Producer<String, String> producer =
                        new KafkaProducer<>(KAFKA, new StringSerializer(), new StringSerializer());
                Child worker = worker()) {
            List<String> firsts = new ArrayList<>();
            Rig.await("the first deliveries", () -> {
                runs.poll(Duration.ofMillis(100)).forEach(record -> firsts.add(record.value()));
                firsts.removeIf(event -> !event.contains("\"delivery\":1"));
                return firsts.size() >= 7;
            });
            for (String event : firsts) {
                var unused = producer.send(
                        new ProducerRecord<>(TOPICS + "runs", event.replace("\"delivery\":1", "\"delivery\":99")));
            }
            StringBuilder reports = new StringBuilder();
            Pattern success = Pattern.compile("\"delivery\":99,[^}]*\"outcome\":\"succeeded\"");
            Rig.await("the duplicates' successes", () -> {
                events.poll(Duration.ofMillis(100)).forEach(record -> reports.append(record.value()));
                return success.matcher(reports).results().count() >= 7;
            });
        }
    }

    private static Consumer<String, String> fromTheStart(String topic) {
        Consumer<String, String> consumer =
                new KafkaConsumer<>(KAFKA, new StringDeserializer(), new StringDeserializer());
        consumer.assign(consumer.partitionsFor(TOPICS + topic).stream()
                .map(info -> new TopicPartition(info.topic(), info.partition()))
                .toList());
        consumer.seekToBeginning(List.of());
        return consumer;
    }

    private static Child worker() {
        return shop(
                "--spring.main.web-application-type=none",
                "--spring.sql.init.mode=never",
                "--tickline.worker.grace=4s",
                "--tickline.worker.fail-fast=false");
    }

    private static Child shop(String... settings) {
        Path built = Path.of(System.getProperty("sdk.root"), "examples/shop/target");
        List<String> command = new ArrayList<>(List.of(
                Rig.JAVA,
                "-Xmx200m",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-Duser.timezone=Pacific/Auckland"));
        command.addAll(List.of("-cp", built + "/shop.jar:" + built + "/lib/*", "shop.Shop", "--tickline.line=shop"));
        command.addAll(List.of(settings));
        return Rig.start(new ProcessBuilder(command), Map.of("SPRING_DATASOURCE_URL", Rig.jdbcUrl()));
    }

    private HttpResponse<String> post(String path) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create(front + path))
                .POST(HttpRequest.BodyPublishers.noBody())
                .build();
        return http.send(request, HttpResponse.BodyHandlers.ofString(UTF_8));
    }
}
