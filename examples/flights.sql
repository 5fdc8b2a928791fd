-- A week of flights out of New York, around the blizzard of 8 and 9 February 2013.
-- data/README.md says where they come from.

CREATE TABLE airlines FROM 'data/airlines.csv' WITH (KEY='carrier');
CREATE STREAM flights FROM 'data/flights.csv' WITH (TIMESTAMP='time_hour', SORT='time_hour');

-- Each airport's days. A flight that never left has no delay.
CREATE TABLE daily AS
  SELECT origin,
         COUNT(*) AS flights,
         COUNT(*) - COUNT(dep_delay) AS cancelled,
         ROUND(AVG(dep_delay), 1) AS mean_delay,
         MAX(dep_delay) AS worst_delay
  FROM flights
  WINDOW TUMBLING (SIZE 1 DAY)
  GROUP BY origin;

-- Each airline's week, under its full name.
CREATE TABLE by_airline AS
  SELECT a.name AS airline,
         COUNT(*) AS flights,
         100 * (COUNT(*) - COUNT(f.dep_delay)) / COUNT(*) AS percent_cancelled,
         MAX(f.dep_delay) AS worst_delay
  FROM flights f JOIN airlines a ON f.carrier = a.carrier
  GROUP BY a.name;

-- Pull queries read what the tables hold now.
SELECT origin, FORMAT_TIMESTAMP(FROM_UNIXTIME(WINDOWSTART), 'EEE d MMM') AS utc_day,
       flights, cancelled, mean_delay, worst_delay
FROM daily WHERE origin = 'JFK';

SELECT * FROM by_airline WHERE flights >= 250;

-- A push query prints rows as they arrive: here, the flights that left over five hours late.
SELECT FORMAT_TIMESTAMP(f.time_hour, 'EEE d MMM HH:mm') AS utc_hour,
       a.name AS airline, f.flight, f.origin, f.dest, f.dep_delay
FROM flights f JOIN airlines a ON f.carrier = a.carrier
WHERE f.dep_delay > 300
EMIT CHANGES;
