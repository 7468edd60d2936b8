package tickline.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SettingVariablesTest {
    @Test
    void variablesGiveTheConcurrencyTheDrainAndTheGrace(@TempDir Path folder) throws IOException {
        Path grace = Files.writeString(folder.resolve("grace"), "1d 1h30m500 ms\n");
        SettingVariables settings = SettingVariables.of(Variables.withFiles(Map.of(
                "TICKLINE_CONCURRENCY", "8", "TICKLINE_DRAIN_TIMEOUT", "0s", "TICKLINE_GRACE_FILE", grace.toString())));
        assertThat(settings.concurrency()).contains(8);
        assertThat(settings.drainTimeout()).contains(Duration.ZERO);
        assertThat(settings.grace()).contains(Duration.ofMillis(91_800_500));
        assertThat(SettingVariables.of(Map.of("TICKLINE_GRACE", "")).grace()).isEmpty();
    }

    @Test
    void aWrongSettingIsNamedByItsVariable() {
        Map.of(
                        "TICKLINE_CONCURRENCY", List.of("0", "many"),
                        "TICKLINE_GRACE", List.of("499ms"),
                        "TICKLINE_DRAIN_TIMEOUT", List.of("30", "1.5s", "-1s", "5M", "1s!", "36525d1ms"))
                .forEach((name, values) ->
                        values.forEach(value -> assertThatThrownBy(() -> SettingVariables.of(Map.of(name, value)))
                                .hasMessageStartingWith(name + " must be")
                                .hasMessageEndingWith("not \"" + value + "\"")));
    }
}
