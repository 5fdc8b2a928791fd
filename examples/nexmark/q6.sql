-- Each seller's mean winning price, over the 10 auctions of theirs that end last. No auction lasts an hour.
CREATE TABLE q6 AS
  WITH winning AS (
    SELECT a.id AS auction, seller, expires, MAX(price) AS price
    FROM auction a JOIN bid b WITHIN (0 SECONDS, 1 HOUR) GRACE PERIOD 0 SECONDS
      ON a.id = b.auction AND b.date_time <= a.expires
    GROUP BY a.id, seller, expires),
  latest AS (
    SELECT seller, price, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, auction DESC) AS n
    FROM winning QUALIFY n <= 10)
  SELECT seller, AVG(price) AS mean_price FROM latest GROUP BY seller;
