package tickline.system;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import tickline.rig.Child;
import tickline.rig.Rig;

/** Follows the manual in a folder outside the checkout. It needs the jar that {@code mvn install} has installed. */
class InstalledTest {
    private static final Path CHECKOUT = Path.of(System.getProperty("sdk.root"), "../..");
    private static final String POM = """
            <project>
              <modelVersion>4.0.0</modelVersion>
              <groupId>example</groupId>
              <artifactId>orders</artifactId>
              <version>1</version>
              <dependencies>%s</dependencies>
            </project>""";

    @Test
    void theManualsWorkerOfTenLinesRunsTheReadmesJob(@TempDir Path project) throws IOException {
        String worker = firstBlock("docs/java.md", "java");
        assertThat(worker.lines()).hasSizeLessThanOrEqualTo(10);
        Files.writeString(project.resolve("Main.java"), worker);
        Files.writeString(project.resolve("pom.xml"), POM.formatted(firstBlock("docs/java.md", "xml")));
        String copy = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";
        Rig.start(
                        new ProcessBuilder("mvn", "-B", "-q", copy, "-DoutputDirectory=lib")
                                .directory(project.toFile()),
                        Map.of())
                .awaitSuccess();
        assertThat(project.resolve("lib/tickline-worker-0.2.0.jar"))
                .hasSameBinaryContentAs(CHECKOUT.resolve("sdks/java/worker/target/tickline-worker-0.2.0.jar"));

        ProcessBuilder java = new ProcessBuilder(Rig.JAVA, "-XX:TieredStopAtLevel=1", "-cp", "lib/*", "Main.java")
                .directory(project.toFile());
        try (Child running = Rig.start(java, Map.of())) {
            running.awaitOutput("Waiting for the topics of line orders");
            Rig.sql(firstBlock("README.md", "sql"));
            assertThat(Rig.awaitRuns("orders", 1, "name, state")).containsExactly("close-42 succeeded");
            running.stop();
        }
        assertThat(Rig.sql("SELECT log FROM tickline_attempt_history WHERE line = 'orders'"))
                .containsExactly("closing order 42\n");
    }

    private static String firstBlock(String page, String language) throws IOException {
        Matcher block = Pattern.compile("```" + language + "\n(.*?)```", Pattern.DOTALL)
                .matcher(Files.readString(CHECKOUT.resolve(page)));
        assertThat(block.find()).as("a block of %s in %s", language, page).isTrue();
        return block.group(1);
    }
}
