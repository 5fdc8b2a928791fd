-- The mean winning price in each category. No auction lasts an hour.
CREATE TABLE q4 AS
  WITH winning AS (
    SELECT a.id AS auction, category, MAX(price) AS price
    FROM auction a JOIN bid b WITHIN (0 SECONDS, 1 HOUR) GRACE PERIOD 0 SECONDS
      ON a.id = b.auction AND b.date_time <= a.expires
    GROUP BY a.id, category)
  SELECT category, AVG(price) AS mean_price FROM winning GROUP BY category;
