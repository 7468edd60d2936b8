import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.Date;
import java.util.TimeZone;
import java.util.function.UnaryOperator;

/**
 * Asks the real parsers. For each line "DIALECT EXPRESSION" of its input it prints "refused", or the first fire times in
 * UTC, in seconds. Its arguments are the second to start after, and how many times to print.
 */
public class FireTimes {
  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    // All is read before anything is written, so that neither pipe can fill up.
    for (String line : input.lines().toList()) {
      String[] parts = line.split(" ", 2);
      StringBuilder times = new StringBuilder();
      try {
        UnaryOperator<Instant> next = parts[0].equals("quartz") ? quartz(parts[1]) : spring(parts[1]);
        Instant at = Instant.ofEpochSecond(Long.parseLong(args[0]));
        for (int left = Integer.parseInt(args[1]); left > 0 && (at = next.apply(at)) != null; left--) {
          times.append(at.getEpochSecond()).append(' ');
        }
        System.out.println(times);
      } catch (java.text.ParseException | RuntimeException refusal) {
        System.out.println("refused");
      }
    }
  }

  static UnaryOperator<Instant> quartz(String text) throws java.text.ParseException {
    var expression = new org.quartz.CronExpression(text);
    expression.setTimeZone(TimeZone.getTimeZone("UTC"));
    return after -> {
      Date next = expression.getTimeAfter(Date.from(after));
      return next == null ? null : next.toInstant();
    };
  }

  static UnaryOperator<Instant> spring(String text) {
    var expression = org.springframework.scheduling.support.CronExpression.parse(text);
    return after -> {
      var next = expression.next(after.atOffset(ZoneOffset.UTC));
      return next == null ? null : next.toInstant();
    };
  }
}
