-- The highest bids of each 10 seconds. `n` tells apart those that tie.
CREATE TABLE q7 AS
  SELECT ROWTIME / 10000 AS period,
         ROW_NUMBER() OVER (PARTITION BY ROWTIME / 10000 ORDER BY price DESC) AS n,
         auction, bidder, price, date_time, extra
  FROM bid
  QUALIFY RANK() OVER (PARTITION BY ROWTIME / 10000 ORDER BY price DESC) = 1;
