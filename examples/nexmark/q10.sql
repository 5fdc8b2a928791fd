-- The bids, with the day and the minute to file them under.
CREATE STREAM q10 AS
  SELECT auction, bidder, price, date_time, extra,
         FORMAT_TIMESTAMP(date_time, 'yyyy-MM-dd', 'UTC') AS day,
         FORMAT_TIMESTAMP(date_time, 'HH:mm', 'UTC') AS minute
  FROM bid;
