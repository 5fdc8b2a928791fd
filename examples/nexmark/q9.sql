-- Each auction with its winning bid: the highest, and of those the earliest. No auction lasts an hour.
CREATE TABLE q9 AS
  SELECT a.id AS id, item_name, description, initial_bid, reserve, a.date_time AS opened, expires, seller, category,
         a.extra AS extra, bidder, price, b.date_time AS bid_time, b.extra AS bid_extra
  FROM auction a JOIN bid b WITHIN (0 SECONDS, 1 HOUR) GRACE PERIOD 0 SECONDS
    ON a.id = b.auction AND b.date_time <= a.expires
  QUALIFY ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY price DESC, b.date_time) = 1;
