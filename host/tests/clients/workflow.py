"""Runs the core workflow through the official Python client, over stdio."""

import asyncio
import os

from mcp import Client, StdioServerParameters, stdio_client


async def main():
    server = StdioServerParameters(command=os.environ["SERVER"], env=dict(os.environ))
    async with Client(stdio_client(server)) as client:

        async def call_tool(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.content[0].text

        assert len((await client.list_tools()).tools) == 20
        await call_tool("create-file", filename="hello.txt", content="Hello, world!")
        assert await call_tool("list-files") == "hello.txt"
        assert await call_tool("read-file", filename="hello.txt") == "Hello, world!"
        assert await call_tool("search-files", query="hello") == "Found 1 file(s):\nhello.txt"
        await call_tool("move-file", filename="hello.txt")


asyncio.run(main())
