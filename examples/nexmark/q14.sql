-- The bids in a range of prices, with their time of day and the number of c's in `extra`.
CREATE STREAM q14 AS
  WITH converted AS (
    SELECT auction, bidder, 0.908 * price AS price, date_time, extra,
           CAST(FORMAT_TIMESTAMP(date_time, 'H', 'UTC') AS INT) AS hour
    FROM bid)
  SELECT auction, bidder, price, date_time, extra,
         CASE WHEN hour BETWEEN 8 AND 18 THEN 'day'
              WHEN hour <= 6 OR hour >= 20 THEN 'night'
              ELSE 'other' END AS time_of_day,
         LEN(extra) - LEN(REPLACE(extra, 'c', '')) AS c_count
  FROM converted
  WHERE price > 1000000 AND price < 50000000;
