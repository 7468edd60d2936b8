package tickline.internal;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Test;

class WireTest {
    private static String event(String payload) {
        return "{\"data\": {\"key\": \"订\", \"new\": [{}], \"payload\" : " + payload
                + " , \"line\": \"l\", \"name\": \"n\", \"handler\": \"h\", \"fire_at\": \"2026-12-24T18:00:00Z\", \"attempt\": 1, \"delivery\": 2}}";
    }

    private static Offer offer(byte[] value) {
        return Offer.of(new ConsumerRecord<>("topic", 0, 7, null, value));
    }

    @Test
    void aPayloadIsKeptToTheByte() {
        for (String payload : List.of(
                "null",
                "true",
                "-1.50e+3",
                "9".repeat(5000),
                "\"单\\u00e9\\\"\"",
                "[ ]",
                "{\"a\" : [1, {\"b\": \"}\"}]}")) {
            assertThat(offer(event(payload).getBytes(UTF_8)).run().payload).isEqualTo(payload);
        }
    }

    @Test
    void anyDamageGivesARunOrAReportAndNeverAnException() {
        byte[] whole = event("{\"a\": [1, \"x\"]}").getBytes(UTF_8);
        Random random = new Random(1);
        for (int length = 0; length < whole.length; length++) {
            assertThat(offer(Arrays.copyOf(whole, length)).undecodable()).isNotNull();
            for (int change = 0; change < 10; change++) {
                byte[] damaged = whole.clone();
                damaged[length] = (byte) random.nextInt();
                Offer offer = offer(damaged);
                assertThat(offer.run() == null).isEqualTo(offer.undecodable() != null);
            }
        }
        assertThat(offer(null).undecodable()).isNotNull();
        assertThat(offer(event("1").getBytes(UTF_16)).undecodable().toString()).contains("UTF-8");
    }

    @Test
    void depthIsCountedAsMySqlCountsIt() {
        assertThat(List.of("1", "[ ]", "[10, 20]", "[[], {}]", "[1, {\"a\": \"[\\\"[\"}]"))
                .map(JsonReader::depth)
                .containsExactly(1, 1, 2, 2, 3);
    }

    @Test
    void textAndResultsAreCutBetweenCharactersWithinTheirLimits() {
        assertThat(Limits.cut("订单".repeat(10), 17)).isEqualTo("订单… [cut]");
        String cut = Limits.cutResult(JsonObject.quote("\"".repeat(40_000)));
        assertThat(cut)
                .startsWith("{\"cut\":true,\"bytes\":80002,\"head\":")
                .hasSizeLessThanOrEqualTo(Limits.VALUE_BYTES);
    }

    @Test
    void everyPieceOfALogIsWhereItSaysAndOnlyAFloodLosesItsMiddle() {
        for (int seed = 0; seed < 20; seed++) {
            Random random = new Random(seed);
            RunLog log = new RunLog(0);
            StringBuilder all = new StringBuilder();
            int sentTo = 0;
            for (int report = 0; report < 4; report++) {
                for (int line = random.nextInt(60); line >= 0; line--) {
                    String text = line + "é订🙂".repeat(random.nextInt(1 + 100 * report * report));
                    log.append(text);
                    all.append(text);
                }
                byte[] bytes = all.toString().getBytes(UTF_8);
                int unsent = bytes.length - sentTo;
                int sent = 0;
                for (RunLog.Piece piece : log.take()) {
                    int length = Limits.utf8Length(piece.text());
                    assertThat(piece.text()).isEqualTo(new String(bytes, (int) piece.offset(), length, UTF_8));
                    assertThat(piece.offset() == sentTo
                                    || (piece.offset() > sentTo && sentTo > Limits.VALUE_BYTES / 2 - 4))
                            .isTrue();
                    sentTo = (int) piece.offset() + length;
                    sent += length;
                }
                assertThat(sentTo).isEqualTo(bytes.length);
                assertThat(sent).isBetween(Math.min(unsent, Limits.VALUE_BYTES), Limits.VALUE_BYTES + 3);
            }
        }
    }

    @Test
    void anOffsetBeyond32BitsGoesOnInItsExcess() {
        assertThat(new RunLog.Piece((1L << 32) + 4, "x").addTo(new JsonObject()))
                .hasToString("{\"offset\":4294967295,\"offset_excess\":5,\"text\":\"x\"}");
    }
}
