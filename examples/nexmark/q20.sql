-- Each bid in category 10, with its auction. A bid can come before its auction, so a lookup in a table would miss some.
-- Two streams need a WITHIN, and a century stands for no bound.
CREATE STREAM q20 AS
  SELECT b.auction AS auction, bidder, price, channel, url, b.date_time AS bid_time, b.extra AS bid_extra,
         item_name, description, initial_bid, reserve, a.date_time AS opened, expires, seller, category, a.extra AS extra
  FROM bid b JOIN (SELECT * FROM auction WHERE category = 10) a WITHIN 36525 DAYS ON b.auction = a.id;
