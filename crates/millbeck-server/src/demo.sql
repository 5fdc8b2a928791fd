CREATE TABLE airlines (carrier STRING PRIMARY KEY, name STRING) WITH (PARTITIONS=1);

CREATE STREAM flights (
  carrier STRING KEY, flight INT, origin STRING, dest STRING, dep_delay INT, arr_delay INT, distance INT
) WITH (PARTITIONS=1, RETENTION_MS=3600000);

CREATE STREAM late AS
  SELECT f.carrier, a.name AS airline, f.flight, f.origin, f.dest, f.dep_delay
  FROM flights f JOIN airlines a ON f.carrier = a.carrier
  WHERE f.dep_delay > 0;

CREATE TABLE by_airline AS
  SELECT airline, COUNT(*) AS late_flights, ROUND(AVG(dep_delay), 1) AS mean_delay, MAX(dep_delay) AS worst_delay
  FROM late
  GROUP BY airline;

CREATE TABLE by_airport AS
  SELECT origin, COUNT(*) AS departures, COUNT(*) - COUNT(dep_delay) AS cancelled
  FROM flights
  WINDOW TUMBLING (SIZE 10 SECONDS, RETENTION 1 HOUR, GRACE PERIOD 1 SECOND)
  GROUP BY origin;

CREATE TABLE by_minute AS
  SELECT dest, COUNT(*) AS flights, SUM(distance) AS miles
  FROM flights
  WINDOW TUMBLING (SIZE 1 MINUTE, RETENTION 1 HOUR, GRACE PERIOD 1 SECOND)
  GROUP BY dest
  EMIT FINAL;
