import static org.quartz.CalendarIntervalScheduleBuilder.calendarIntervalSchedule;
import static org.quartz.DailyTimeIntervalScheduleBuilder.dailyTimeIntervalSchedule;
import static org.quartz.SimpleScheduleBuilder.simpleSchedule;

import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Instant;
import java.util.*;
import org.quartz.*;
import org.quartz.impl.StdSchedulerFactory;
import org.quartz.impl.calendar.*;
import org.quartz.impl.matchers.GroupMatcher;
import org.quartz.spi.OperableTrigger;
import org.quartz.utils.ConnectionProvider;

/**
 * Has Quartz create its tables and store jobs in them. Then prints, for each trigger as Quartz reads it back, its job's
 * name and its first fire times in milliseconds. The database is in JDBC_URL, JDBC_USER and JDBC_PASSWORD.
 */
public class WriteTables {
  /** A Monday, with a change of the clocks in America and in Europe in the weeks after it. */
  static final Date START = at("2036-03-03T01:30:00Z");

  static final int TIMES = 60;
  static Scheduler scheduler;

  public static class Report implements Job {
    public void execute(JobExecutionContext context) {}
  }

  @DisallowConcurrentExecution
  public static class Alone extends Report {}

  public static class Entity implements java.io.Serializable {
    Date created = new java.sql.Timestamp(1_700_000_000_250L);
    Map<String, Object> params = new HashMap<>();
  }

  /** Job data as admin frameworks store it: their own row for the job. */
  public static class Task extends Entity {
    String target = "shop.close('north')";
    Long id = 7L;
    String remark;
    UUID lock = new UUID(1, 2);
    Object[] times = {
      java.time.LocalDateTime.of(2030, 1, 2, 3, 0),
      java.time.LocalDateTime.of(2030, 1, 2, 3, 4, 5, 6_000_000),
      java.time.LocalDate.of(2030, 1, 2),
      Instant.ofEpochMilli(1_500)
    };
  }

  public static class Connections implements ConnectionProvider {
    public Connection getConnection() throws SQLException {
      return DriverManager.getConnection(
          System.getenv("JDBC_URL"), System.getenv("JDBC_USER"), System.getenv("JDBC_PASSWORD"));
    }

    public void initialize() {}

    public void shutdown() {}
  }

  public static void main(String[] args) throws Exception {
    // Quartz loads classes by name, and a program that runs from its source has a loader of its own.
    Thread.currentThread().setContextClassLoader(WriteTables.class.getClassLoader());
    TimeZone.setDefault(TimeZone.getTimeZone("Asia/Shanghai"));
    createTables();
    scheduler = open("Billing", false);
    cronTriggers();
    intervalTriggers();
    calendars();
    jobs();
    printFireTimes();
    scheduler.shutdown();

    scheduler = open("Plain", true);
    JobDataMap data = new JobDataMap(Map.of("a=b c", "x=y\n\\ \u8ba2\u5355 \ud83d\ude00"));
    scheduler.addJob(job("properties").usingJobData(data).storeDurably().build(), false);
    scheduler.shutdown();
  }

  static void cronTriggers() throws Exception {
    add(trigger("nightly", cron("0 0 2 * * ?", "Asia/Shanghai")).withPriority(10));
    add("mondays", cron("0 15 10 ? * 2", "Europe/Berlin").withMisfireHandlingInstructionDoNothing());
    add("third-friday", cron("0 0 9 ? * 6#3", "America/New_York").withMisfireHandlingInstructionIgnoreMisfires());
    add(trigger("last-friday", cron("0 0 9 ? * 6L", "UTC")).withPriority(1));
    add("month-end", cron("30 59 23 L * ? 2036-2037", "Asia/Kolkata"));
    add("payday", cron("0 0 8 15W * ?", "GMT+08:00"));
    add("last-weekday", cron("0 0 18 LW * ?", "GMT-05:00"));
    add("night-shift", cron("5/20 0 22-2 ? * fri-mon", "Asia/Tokyo"));
    add("india", cron("0/0 0 9 ? * THUR", "GMT+05:30"));
    add("far-east", cron("0 0 9 * * ?", "GMT+15"));
    add("short-zone", cron("0 0 9 * * ?", "CTT"));
    add("january", cron("0 0 9 1 JAN/3 ? 2036-2045", "UTC"));
    add(trigger("ending", cron("0 0 * * * ?", "UTC")).endAt(at("2036-03-03T09:00:00Z")));
    add("paused", cron("0 0 4 * * ?", "UTC"));
    scheduler.pauseJob(new JobKey("paused"));
  }

  static void intervalTriggers() throws Exception {
    add(trigger("once", simpleSchedule()).withPriority(Integer.MIN_VALUE));
    add(trigger("far-off", simpleSchedule()).startAt(at("2045-01-01T00:00:00Z")));
    add("forever", simpleSchedule().withIntervalInMilliseconds(90_500).repeatForever());
    add("six-times", simpleSchedule().withIntervalInMinutes(7).withRepeatCount(5));
    add(trigger("until", SimpleScheduleBuilder.repeatHourlyForever()).endAt(at("2036-03-03T05:30:00Z")));
    TimeZone berlin = TimeZone.getTimeZone("Europe/Berlin");
    add("five-hours", calendarIntervalSchedule().withIntervalInHours(5));
    Date morning = at("2036-03-03T08:00:00Z");
    add(trigger("each-day", calendarIntervalSchedule().withIntervalInDays(1).inTimeZone(berlin)).startAt(morning));
    add(trigger("each-week", calendarIntervalSchedule().withIntervalInWeeks(1).inTimeZone(berlin)).startAt(morning));
    add("fortnightly", calendarIntervalSchedule().withIntervalInWeeks(2));
    add("quarterly", calendarIntervalSchedule().withIntervalInMonths(3));
    add("yearly", calendarIntervalSchedule().withIntervalInYears(1));
    add("five-months", calendarIntervalSchedule().withIntervalInMonths(5));
    add("office", dailyTimeIntervalSchedule().withIntervalInMinutes(45).onMondayThroughFriday()
        .startingDailyAt(new TimeOfDay(9, 0)).endingDailyAt(new TimeOfDay(17, 15)));
  }

  static void calendars() throws Exception {
    HolidayCalendar holidays = new HolidayCalendar(new WeeklyCalendar());
    holidays.addExcludedDate(at("2036-03-05T04:00:00Z"));
    holidays.addExcludedDate(at("2036-04-03T16:00:00Z"));
    scheduler.addCalendar("work", holidays, false, false);
    add(trigger("workdays", cron("0 0 7 * * ?", "Asia/Shanghai")).modifiedByCalendar("work"));
    scheduler.addCalendar("lunch", new DailyCalendar("12:00", "13:00"), false, false);
    add(trigger("not-at-lunch", cron("0 0 7 * * ?", "Asia/Shanghai")).modifiedByCalendar("lunch"));
  }

  static void jobs() throws Exception {
    JobDataMap data = new JobDataMap();
    data.put("region", "\u534e\u4e1c");
    data.put("limit", 5);
    data.put("id", 9007199254740993L);
    data.put("dry", true);
    data.put("tags", new ArrayList<>(List.of("a", "b")));
    data.put("token", new UUID(1, 2));
    JobDetail job = job("settle").ofType(Alone.class).withDescription("Settles up").usingJobData(data).build();
    scheduler.scheduleJob(job, trigger("settle", cron("0 0 1 * * ?", "UTC")).usingJobData("limit", 7).build());

    scheduler.addJob(JobBuilder.newJob(Report.class).withIdentity("manual", "ops").storeDurably().build(), false);
    JobDataMap bean = new JobDataMap(Map.of("TASK", new Task()));
    scheduler.addJob(job("bean").usingJobData(bean).storeDurably().build(), false);
    add("twice", cron("0 0 6 * * ?", "UTC"));
    scheduler.scheduleJob(trigger("evening", cron("0 0 18 * * ?", "UTC")).forJob("twice").build());
  }

  static void printFireTimes() throws Exception {
    for (TriggerKey key : scheduler.getTriggerKeys(GroupMatcher.anyTriggerGroup())) {
      OperableTrigger trigger = (OperableTrigger) scheduler.getTrigger(key);
      String calendar = trigger.getCalendarName();
      StringBuilder line = new StringBuilder(trigger.getJobKey().getName());
      if (scheduler.getTriggersOfJob(trigger.getJobKey()).size() > 1) {
        line.append('.').append(key.getName());
      }
      var exclusions = calendar == null ? null : scheduler.getCalendar(calendar);
      TriggerUtils.computeFireTimes(trigger, exclusions, TIMES).forEach(at -> line.append(' ').append(at.getTime()));
      System.out.println(line);
    }
  }

  static void createTables() throws Exception {
    try (var ddl = Scheduler.class.getResourceAsStream("/org/quartz/impl/jdbcjobstore/tables_mysql_innodb.sql");
        Connection connection = new Connections().getConnection()) {
      String script = new String(ddl.readAllBytes(), StandardCharsets.UTF_8).replaceAll("(?m)^#.*", "");
      for (String statement : script.split(";")) {
        if (!statement.isBlank()) {
          connection.createStatement().execute(statement);
        }
      }
    }
  }

  /** It is never started, so nothing fires. */
  static Scheduler open(String name, boolean useProperties) throws SchedulerException {
    Properties settings = new Properties();
    settings.put("org.quartz.scheduler.instanceName", name);
    settings.put("org.quartz.threadPool.threadCount", "1");
    settings.put("org.quartz.scheduler.makeSchedulerThreadDaemon", "true");
    settings.put("org.quartz.threadPool.makeThreadsDaemons", "true");
    settings.put("org.quartz.jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX");
    settings.put("org.quartz.jobStore.useProperties", String.valueOf(useProperties));
    settings.put("org.quartz.jobStore.dataSource", name);
    settings.put("org.quartz.dataSource." + name + ".connectionProvider.class", Connections.class.getName());
    return new StdSchedulerFactory(settings).getScheduler();
  }

  static Date at(String instant) {
    return Date.from(Instant.parse(instant));
  }

  static CronScheduleBuilder cron(String expression, String zone) {
    return CronScheduleBuilder.cronSchedule(expression).inTimeZone(TimeZone.getTimeZone(zone));
  }

  static JobBuilder job(String name) {
    return JobBuilder.newJob(Report.class).withIdentity(name);
  }

  static TriggerBuilder<?> trigger(String name, ScheduleBuilder<?> schedule) {
    return TriggerBuilder.newTrigger().withIdentity(name).startAt(START).withSchedule(schedule);
  }

  static void add(String name, ScheduleBuilder<?> schedule) throws SchedulerException {
    add(trigger(name, schedule));
  }

  static void add(TriggerBuilder<?> builder) throws SchedulerException {
    Trigger trigger = builder.build();
    scheduler.scheduleJob(job(trigger.getKey().getName()).build(), trigger);
  }
}
