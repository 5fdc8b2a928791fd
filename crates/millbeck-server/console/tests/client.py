"""Creates, inserts, pushes and pulls through PyPI's ksqldb, and prints the rows."""

import asyncio
import json
import sys

from ksqldb import KSQLdbClient

url, definitions = sys.argv[1:]
client = KSQLdbClient(url)
client.ksql(definitions)
client.inserts_stream("python", [{"cab": "c7", "km": 2}])

# Once the table's topic has the row, its store has it too.
push = client.query_async("SELECT * FROM python_totals EMIT CHANGES LIMIT 1;", timeout=60)
pushed = asyncio.run(client.get_query_result(push))
pulled = client.query_sync("SELECT * FROM python_totals WHERE cab = 'c7';", timeout=60)
print(json.dumps({"pushed": pushed[1:], "pulled": pulled[1:]}))
