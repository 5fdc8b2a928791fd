-- Each auction's 10 highest bids. Of two that tie, the earlier is ahead.
CREATE TABLE q19 AS
  SELECT auction, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, date_time) AS place,
         bidder, price, channel, url, date_time, extra
  FROM bid
  QUALIFY place <= 10;
