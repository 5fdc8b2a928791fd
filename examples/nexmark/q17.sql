-- Each auction's bids and prices on each day.
CREATE TABLE q17 AS
  SELECT auction, FORMAT_TIMESTAMP(date_time, 'yyyy-MM-dd', 'UTC') AS day,
         COUNT(*) AS bids,
         COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
         COUNT(*) FILTER (WHERE price BETWEEN 10000 AND 999999) AS middle_bids,
         COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
         MIN(price) AS least_price, MAX(price) AS greatest_price, AVG(price) AS mean_price, SUM(price) AS total_price
  FROM bid
  GROUP BY auction, FORMAT_TIMESTAMP(date_time, 'yyyy-MM-dd', 'UTC');
