<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <filter class="ch.qos.logback.classic.filter.ThresholdFilter">
      <level>WARN</level>
    </filter>
    <encoder>
      <pattern>%d{HH:mm:ss.SSS} %level %logger{0}: %msg%n%nopex</pattern>
    </encoder>
  </appender>
  <logger name="org.apache.kafka" level="ERROR"/>
  <root level="INFO">
    <appender-ref ref="console"/>
  </root>
</configuration>
