"""Prints seeded jobs, one JSON object a line, each with its fire times in a window as other programs compute them.

python-dateutil expands the rules, NumPy counts and rolls working days, and zoneinfo knows the clocks. Only the rule
for a time that a clock skips or repeats is written here. All windows lie in the past, where zone data is settled.
"""

import datetime as datetime_module
import json
import sys
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, timezone
from functools import cache
from random import Random
from typing import Any
from zoneinfo import ZoneInfo

import numpy
from dateutil.rrule import rrulestr

UTC = timezone.utc
DAY = timedelta(days=1)
WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
# Among them: changes at midnight, by half an hour, and by a whole day.
ZONES = [
    "UTC",
    "Asia/Shanghai",
    "Asia/Kolkata",
    "Europe/Berlin",
    "Europe/London",
    "America/New_York",
    "America/Havana",
    "America/Santiago",
    "America/Sao_Paulo",
    "Australia/Lord_Howe",
    "Pacific/Auckland",
    "Pacific/Apia",
]
MAX_TIMES = 40

Case = dict[str, Any]


def instants(wall: datetime, zone: ZoneInfo, paced: bool) -> list[datetime]:
    """When a wall-clock time fires. A paced schedule means "every so often", and not "at this time of day"."""
    first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if first <= second:
        return [first, second] if paced else [first]
    if paced:
        return []
    # The clock skips it. Find the second at which it jumps.
    low, high = int(second.timestamp()), int(first.timestamp())
    while low < high:
        middle = (low + high) // 2
        if datetime.fromtimestamp(middle, zone).replace(tzinfo=None) > wall:
            high = middle
        else:
            low = middle + 1
    return [datetime.fromtimestamp(low, UTC)]


@cache
def clock_changes(name: str, year: int) -> list[datetime]:
    """What the clock shows in the last hour before each change."""
    zone, changes = ZoneInfo(name), []
    for day in range(365):
        start = datetime(year, 1, 1, tzinfo=UTC) + day * DAY
        offset = start.astimezone(zone).utcoffset()
        if (start + DAY).astimezone(zone).utcoffset() != offset:
            hours = (start + timedelta(hours=hour) for hour in range(24))
            last = max(hour for hour in hours if hour.astimezone(zone).utcoffset() == offset)
            changes.append(last.astimezone(zone).replace(tzinfo=None, fold=0))
    return changes


def focus(random: Random, zone: str) -> datetime:
    """A wall-clock time worth looking at: a clock change, a year's end, the end of February, or any."""
    year = random.randint(2009, 2020)
    others = [datetime(year, 12, 31, 23), datetime(year, 2, 28, 23), datetime(year, random.randint(1, 12), 14, 9)]
    return random.choice(2 * clock_changes(zone, year) + others)


def expand(rule: str, start: datetime, first: datetime, last: datetime) -> list[datetime]:
    # dateutil looks for a rule's next match up to this year, which takes minutes if there is none.
    datetime_module.MAXYEAR = last.year + 1  # type: ignore[misc]
    try:
        return rrulestr(rule, dtstart=start).between(first, last, inc=True)
    except ValueError as error:
        if "empty" not in str(error):
            raise
        return []


def window(job: Case, times: Iterable[datetime], first: datetime, last: datetime, zone: ZoneInfo) -> Case:
    begin, end = (wall.replace(tzinfo=zone).astimezone(UTC) for wall in (first, last))
    within = sorted({at for at in times if begin <= at <= end})
    if len(within) > MAX_TIMES:
        within, end = within[:MAX_TIMES], within[MAX_TIMES - 1]
    return {"job": job, "from": begin.isoformat(), "until": end.isoformat(), "times": [at.isoformat() for at in within]}


def some(random: Random, values: Iterable[object], most: int) -> str:
    return ",".join(map(str, random.sample(list(values), random.randint(1, most))))


def day_parts(random: Random, frequency: str) -> dict[str, str]:
    weekdays = {"BYDAY": some(random, WEEKDAYS, 5)}
    month_days = {"BYMONTHDAY": some(random, [1, 2, 13, 14, 15, 28, 29, 30, 31, -1, -2, -3, -31], 4)}
    nth = {"BYDAY": some(random, (f"{n}{day}" for n in (1, 2, 4, 5, -1, -2, -5) for day in WEEKDAYS), 3)}
    choices: list[dict[str, str]] = [{}, {}, weekdays]
    if frequency != "WEEKLY":
        choices += [month_days, weekdays | month_days]
    if frequency in ("YEARLY", "MONTHLY"):
        choices += [nth, nth]
    if frequency == "YEARLY":
        weeks = {"BYWEEKNO": some(random, [1, 2, 13, 26, 52, 53, -1, -2], 3)}
        choices += [weeks, weeks | weekdays, {"BYYEARDAY": some(random, [1, 59, 60, 100, 365, 366, -1, -366], 3)}]
    parts = random.choice(choices)
    return parts | {"BYMONTH": some(random, range(1, 13), 8)} if random.random() < 0.25 else parts


# For each frequency: its intervals, and how far its start lies back and its window reaches, in hours.
FREQUENCIES = {
    "YEARLY": ([1, 1, 2, 3], 24 * 3000, 24 * 1400),
    "MONTHLY": ([1, 1, 2, 3, 5, 18], 24 * 1500, 24 * 800),
    "WEEKLY": ([1, 2, 2, 3, 9], 24 * 700, 24 * 200),
    "DAILY": ([1, 1, 2, 10, 45], 24 * 400, 24 * 90),
    "HOURLY": ([1, 1, 2, 5, 7, 36], 24 * 20, 24 * 8),
    "MINUTELY": ([7, 15, 20, 45, 90], 24 * 3, 24 * 2),
    "SECONDLY": ([600, 777, 1800], 24, 24),
}


def rule_case(random: Random) -> Case:
    name, frequency = random.choice(ZONES), random.choice(list(FREQUENCIES))
    zone, middle = ZoneInfo(name), focus(random, name)
    intervals, age, reach = FREQUENCIES[frequency]
    interval = random.choice(intervals)
    is_short = frequency in ("HOURLY", "MINUTELY", "SECONDLY")
    parts = {"FREQ": frequency, "INTERVAL": str(interval)}
    if not is_short or random.random() < 0.2:
        parts |= day_parts(random, frequency)
    if random.random() < 0.5:
        parts["BYHOUR"] = some(random, sorted({(middle.hour + hours) % 24 for hours in (0, 1, 2, 9)}), 3)
    if random.random() < 0.4:
        parts["BYMINUTE"] = some(random, [0, 10, 15, 30, 45, 59], 3)
    if random.random() < 0.15 and frequency != "SECONDLY":
        parts["BYSECOND"] = some(random, [0, 1, 30, 59], 2)
    if random.random() < 0.3:
        parts["WKST"] = random.choice(WEEKDAYS)
    if random.random() < 0.25 and frequency not in ("MINUTELY", "SECONDLY") and any("BY" in key for key in parts):
        parts["BYSETPOS"] = some(random, [1, -1], 2) if is_short else some(random, [1, 2, 3, -1, -2], 2)

    start = middle - timedelta(hours=random.randint(0, age), seconds=random.choice([0, 0, 1800, 754]))
    if frequency == "WEEKLY" and "BYSETPOS" in parts:
        # dateutil counts the first week's positions from the start, and not from the week's first day.
        start -= (start.weekday() - WEEKDAYS.index(parts.get("WKST", "MO"))) % 7 * DAY
    starts_at = instants(start, zone, paced=False)[0]
    start = starts_at.astimezone(zone).replace(tzinfo=None)
    first = middle - timedelta(hours=random.randint(0, max(reach // 30, 2)))
    last = first + timedelta(hours=reach)
    ending = random.random()
    if ending < 0.15:
        parts["COUNT"] = str(random.choice([1, 5, 30] if frequency == "YEARLY" else [1, 12, 60]))
    elif ending < 0.3:
        parts["UNTIL"] = f"{first + (last - first) * random.random():%Y%m%dT%H%M%S}"

    rule = "RRULE:" + ";".join(f"{key}={value}" for key, value in parts.items())
    is_open = "BYHOUR" not in parts or (frequency != "HOURLY" and "BYMINUTE" not in parts)
    paced = is_short and is_open and (frequency, interval) != ("HOURLY", 36)
    times = (at for wall in expand(rule, start, first - DAY, last + DAY) for at in instants(wall, zone, paced))
    job = {"schedule": rule, "timezone": name, "starts_at": starts_at.isoformat()}
    return window(job, (at for at in times if at >= starts_at), first, last, zone)


def working_day_case(random: Random) -> Case:
    name = random.choice(ZONES[:-1])
    zone, middle = ZoneInfo(name), focus(random, name)
    first = middle - random.randint(0, 20) * DAY
    last = first + 200 * DAY
    days = [(first + offset * DAY).date() for offset in range(-100, 300)]
    mask = random.choice(["1111100", "1111100", "1111001", "1111110", "1111111", "1010100", "0000011"])
    listed: dict[date, bool] = {}
    for begin in [middle.date() - random.randint(0, 3) * DAY, *random.sample(days[:-10], random.randint(0, 14))]:
        listed |= {begin + offset * DAY: False for offset in range(random.choice([0, 1, 1, 2, 3, 9]))}
    if random.random() < 0.5:
        listed |= dict.fromkeys([*random.sample(days, 25), middle.date() + random.randint(0, 1) * DAY], True)
        # NumPy has no make-up days, so every day off becomes a holiday in a week of seven days.
        off = [day for day in days if not listed.get(day, mask[day.weekday()] == "1")]
        calendar = numpy.busdaycalendar(weekmask="1111111", holidays=off)
    else:
        calendar = numpy.busdaycalendar(weekmask=mask, holidays=list(listed))

    def offset(day: date, count: int, roll: str) -> date:
        return numpy.busday_offset(day, count, roll=roll, busdaycal=calendar).item()

    def is_nth(day: date, nth: int) -> bool:
        month = day.replace(day=1)
        month_end = (month + 32 * DAY).replace(day=1) - DAY
        return day == (offset(month, nth - 1, "forward") if nth > 0 else offset(month_end, nth + 1, "backward"))

    day_off = random.choice(["skip", "next", "next", "previous", "previous"])
    nth = random.choice([1, 2, 3, 8, -1, -1, -2, -5]) if day_off == "skip" or random.random() < 0.25 else None
    hours, minute = some(random, sorted({(middle.hour + 1) % 24, middle.hour, 9}), 2), random.choice([0, 15, 30])
    day_of_month, weekday = random.choice([1, 15, 31, middle.day]), random.randrange(7)
    # The same days, for cron and for dateutil.
    daily = ("* * *", "FREQ=DAILY")
    cron, rule = random.choice(
        [
            *[daily] * (12 if nth else 1),
            (f"{day_of_month} * *", f"FREQ=MONTHLY;BYMONTHDAY={day_of_month}"),
            ("L * *", "FREQ=MONTHLY;BYMONTHDAY=-1"),
            (f"* * {weekday + 1}", f"FREQ=WEEKLY;BYDAY={WEEKDAYS[weekday]}"),
            ("LW * *", "LW"),
            (None, f"FREQ=WEEKLY;INTERVAL=2;BYDAY={WEEKDAYS[weekday]}"),
        ]
    )
    start = datetime.combine(days[40], time(12))
    if rule == "LW":
        last_weekdays = expand("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", start, start, last + 60 * DAY)
        walls = [day.replace(hour=int(hour), minute=minute) for day in last_weekdays for hour in hours.split(",")]
    else:
        rule = f"RRULE:{rule};BYHOUR={hours};BYMINUTE={minute}"
        walls = expand(rule, start, start, last + 60 * DAY)
    as_rule = cron is None or (rule != "LW" and random.random() < 0.3)

    times = []
    for wall in walls:
        day = offset(wall.date(), 0, "backward" if day_off == "previous" else "forward")
        if (day_off != "skip" or day == wall.date()) and (nth is None or is_nth(day, nth)):
            times += instants(datetime.combine(day, wall.time()), zone, paced=False)
    job = {
        "schedule": rule if as_rule else f"{minute} {hours} {cron}",
        "timezone": name,
        "starts_at": start.replace(tzinfo=zone).isoformat(),
        "calendar": "c",
        "day_off": day_off,
        "working_day": nth,
    }
    exceptions = {day.isoformat(): working for day, working in listed.items()}
    return window(job, times, first, last, zone) | {"weekdays": int(mask[::-1], 2), "days": exceptions}


def main(kind: str, count: str) -> None:
    make = {"rules": rule_case, "working-days": working_day_case}[kind]
    for seed in range(int(count)):
        print(json.dumps(make(Random(seed))))


if __name__ == "__main__":
    main(*sys.argv[1:])
