-- Each bidder's last bid on each auction.
CREATE TABLE q18 AS
  SELECT auction, bidder, price, channel, url, date_time, extra
  FROM bid
  QUALIFY ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY date_time DESC) = 1;
