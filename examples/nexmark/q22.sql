-- The first three directories of each bid's URL.
CREATE STREAM q22 AS
  SELECT auction, bidder, price, channel, parts[4] AS dir1, parts[5] AS dir2, parts[6] AS dir3
  FROM (SELECT auction, bidder, price, channel, SPLIT(url, '/') AS parts FROM bid);
