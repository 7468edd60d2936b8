import java.io.*;
import java.time.*;
import java.util.*;
import org.quartz.JobDataMap;
import org.quartz.impl.calendar.*;

/** Prints java.txt: what Quartz would keep in a BLOB, each in Base64 after its name. It needs Quartz's jar. */
public class WriteBlobs {
  static class Entity implements Serializable {
    Date created = new java.sql.Timestamp(1_700_000_000_250L);
    Map<String, Object> params = new LinkedHashMap<>(Map.of("n", (short) -2));
  }

  static class Task extends Entity {
    byte b = -1;
    char c = 'x';
    double d = 0.1;
    float f = 0.1f;
    int[][] grid = {{1, 2}, {3}};
    DayOfWeek day = DayOfWeek.FRIDAY;
    Class<?> type = String.class;
    UUID lock = new UUID(1, 2);
    Object self = this;
  }

  static class Order implements Serializable {
    int id = 7;
    List<Object> related = new ArrayList<>();
  }

  public static void main(String[] args) throws IOException {
    TimeZone.setDefault(TimeZone.getTimeZone("Asia/Shanghai"));
    data("plain", Map.of("region", "\u534e\u4e1c", "limit", 5, "id", 9007199254740993L, "dry", true));
    List<String> tags = new ArrayList<>(List.of("a", "b"));
    data("collections", Map.of("list", tags, "again", tags, "linked", new LinkedList<>(tags),
        "set", new HashSet<>(tags), "sorted", new TreeSet<>(tags)));
    data("times", Map.of("date", new Date(1_500), "instant", Instant.ofEpochMilli(1_500),
        "day", LocalDate.of(2030, 1, 2), "local", LocalDateTime.of(2030, 1, 2, 3, 4, 5, 6_000_000)));
    data("bean", Map.of("task", new Task()));
    data("emoji", Map.of("text", "\ud83d\ude00\0", "half", "\ud83d"));
    Order order = new Order();
    order.related.add(order);
    data("cycle", Map.of("order", order));
    Object[] doubled = {};
    for (int level = 0; level < 40; level++) {
      doubled = new Object[] {doubled, doubled};
    }
    data("doubling", Map.of("tree", doubled));

    HolidayCalendar holidays = new HolidayCalendar(new WeeklyCalendar(), TimeZone.getTimeZone("GMT+08:00"));
    holidays.addExcludedDate(Date.from(Instant.parse("2036-03-05T04:00:00Z")));
    print("holidays", holidays);
    print("daily", new DailyCalendar("12:00", "13:00"));
  }

  static void data(String name, Map<String, Object> entries) throws IOException {
    print(name, new JobDataMap(new TreeMap<>(entries)));
  }

  static void print(String name, Object value) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(value);
    }
    System.out.println(name + " " + Base64.getEncoder().encodeToString(bytes.toByteArray()));
  }
}
