-- The questions of millbeck.sql, as a batch.

CREATE TABLE airlines AS FROM read_csv('${data}/airlines.csv', header = true);
CREATE TABLE airports AS FROM read_csv('${data}/airports.csv', nullstr = 'NA');
CREATE TABLE planes AS FROM read_csv('${data}/planes.csv', nullstr = 'NA');
CREATE TABLE weather AS SELECT *, epoch_ms(time_hour) AS hour_ms
  FROM read_csv('${data}/weather.csv.gz', nullstr = 'NA', types = {'time_hour': 'TIMESTAMP'}, sample_size = -1);
CREATE TABLE flights AS SELECT *, epoch_ms(time_hour) AS hour_ms
  FROM read_csv('${data}/flights.csv.gz', nullstr = 'NA', types = {'time_hour': 'TIMESTAMP'});

CREATE TABLE late AS FROM flights WHERE dep_delay > 120;
CREATE TABLE routes AS
  SELECT origin, dest, carrier, count(*) AS flights, count(*) - count(dep_delay) AS cancelled FROM flights GROUP BY ALL;
CREATE TABLE daily AS
  SELECT epoch_ms(date_trunc('day', time_hour)) AS day_ms, carrier, count(*) AS flights FROM late GROUP BY ALL;

SELECT 'a join on two columns, with further conditions and unequal partition counts' AS question;
SELECT hour_ms, carrier, flight, visib FROM late JOIN weather USING (origin, hour_ms)
WHERE visib < 1 AND dep_delay > 100 * visib + 100 ORDER BY ALL;

SELECT 'a stream joined to itself' AS question;
SELECT tailnum, a.hour_ms AS first_ms, b.hour_ms AS second_ms, a.dep_delay + b.dep_delay AS delay
FROM late a JOIN late b USING (tailnum)
WHERE b.time_hour > a.time_hour AND b.time_hour <= a.time_hour + INTERVAL 1 DAY ORDER BY ALL;

SELECT 'a chain of joins by foreign key' AS question;
SELECT r.*, o.name AS from_name, d.tzone AS to_zone
FROM routes r JOIN airports o ON r.origin = o.faa LEFT JOIN airports d ON r.dest = d.faa ORDER BY ALL;

SELECT 'a global table, and a table as of the time of the row' AS question;
SELECT l.hour_ms, a.name AS airline, flight, temp
FROM late l JOIN airlines a USING (carrier) ASOF LEFT JOIN weather w ON l.origin = w.origin AND l.hour_ms >= w.hour_ms
ORDER BY ALL;

SELECT 'WITH, UNION ALL and a subquery' AS question;
SELECT airport, count(*) AS flights, sum(dep_delay) AS delay
FROM (SELECT unnest([origin, dest]) AS airport, dep_delay FROM late WHERE dep_delay > 180) GROUP BY ALL ORDER BY ALL;

SELECT 'windows rolled up' AS question;
SELECT day_ms, sum(flights) AS flights, max(flights) AS most FROM daily GROUP BY ALL ORDER BY ALL;

SELECT 'windows ranked' AS question;
SELECT day_ms, row_number() OVER (PARTITION BY day_ms ORDER BY flights DESC, carrier) AS place, carrier, flights
FROM daily QUALIFY place <= 2 ORDER BY ALL;

SELECT 'no GROUP BY, FILTER and COUNT(DISTINCT)' AS question;
SELECT count(*) AS flights, count(DISTINCT tailnum) AS planes, avg(dep_delay) FILTER (origin = 'JFK') AS jfk_delay FROM flights;

SELECT 'MIN and MAX over a table' AS question;
SELECT carrier, min(flights) AS fewest, max(flights) AS most, count(DISTINCT dest) AS places FROM routes GROUP BY ALL ORDER BY ALL;

-- A sliding window ends at each row, and another starts just after it. Both ends are included.
SELECT 'sliding windows' AS question;
WITH fog AS (FROM weather WHERE visib < 1),
     starts AS (SELECT origin, hour_ms - 21600000 AS start_ms FROM fog UNION SELECT origin, hour_ms + 1 FROM fog)
SELECT origin, start_ms, count(*) AS readings FROM starts JOIN fog USING (origin)
WHERE hour_ms BETWEEN start_ms AND start_ms + 21600000 GROUP BY ALL ORDER BY ALL;

SELECT 'top-N' AS question;
SELECT dest, row_number() OVER (PARTITION BY dest ORDER BY dep_delay DESC, time_hour, carrier, flight) AS place, carrier, flight, dep_delay
FROM late QUALIFY place <= 3 ORDER BY ALL;

SELECT 'deduplication' AS question;
SELECT DISTINCT ON (tailnum) tailnum, carrier, flight, dep_delay FROM late WHERE tailnum IS NOT NULL ORDER BY tailnum, time_hour, flight;

SELECT 'LAG and a running aggregate' AS question;
SELECT origin, hour_ms, lag(temp) OVER hours AS previous, avg(temp) OVER (hours ROWS 5 PRECEDING) AS mean
FROM weather WHERE temp IS NOT NULL WINDOW hours AS (PARTITION BY origin ORDER BY time_hour) ORDER BY 1, 2;

SELECT 'a pull query that groups a stream' AS question;
SELECT tailnum, count(*) AS flights, count(DISTINCT dest) AS places, max(dep_delay) AS worst
FROM flights GROUP BY tailnum HAVING count(*) > 50 ORDER BY 2 DESC, tailnum;

SELECT 'a pull query of distinct rows from a declared table' AS question;
SELECT DISTINCT manufacturer, year FROM planes WHERE seats > 100 OR manufacturer LIKE '%AIR%'
ORDER BY year DESC NULLS FIRST, manufacturer LIMIT 60;
