-- As q15, for each channel, and with the minute of its last bid.
CREATE TABLE q16 AS
  SELECT channel, FORMAT_TIMESTAMP(date_time, 'yyyy-MM-dd', 'UTC') AS day,
         MAX(FORMAT_TIMESTAMP(date_time, 'HH:mm', 'UTC')) AS minute,
         COUNT(*) AS bids,
         COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
         COUNT(*) FILTER (WHERE price BETWEEN 10000 AND 999999) AS middle_bids,
         COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
         COUNT(DISTINCT bidder) AS bidders,
         COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
         COUNT(DISTINCT bidder) FILTER (WHERE price BETWEEN 10000 AND 999999) AS middle_bidders,
         COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
         COUNT(DISTINCT auction) AS auctions,
         COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
         COUNT(DISTINCT auction) FILTER (WHERE price BETWEEN 10000 AND 999999) AS middle_auctions,
         COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
  FROM bid
  GROUP BY channel, FORMAT_TIMESTAMP(date_time, 'yyyy-MM-dd', 'UTC');
