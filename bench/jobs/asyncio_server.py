"""An aiohttp server that answers JSON requests from 32 clients, over loopback."""

import asyncio

from aiohttp import ClientSession, web
from aiohttp.test_utils import TestServer

CLIENTS, REQUESTS = 32, 400


async def rank(request: web.Request) -> web.Response:
    scores = (await request.json())["scores"]
    return web.json_response({"best": sorted(scores, key=scores.get)[-5:]})


async def ask(session: ClientSession, server: TestServer) -> int:
    answers = 0
    for turn in range(REQUESTS):
        scores = {f"item-{number}": number * turn % 97 for number in range(40)}
        async with session.post(server.make_url("/rank"), json={"scores": scores}) as response:
            answers += len((await response.json())["best"])
    return answers


async def main() -> None:
    application = web.Application()
    application.router.add_post("/rank", rank)
    async with TestServer(application) as server, ClientSession() as session:
        print(sum(await asyncio.gather(*(ask(session, server) for _ in range(CLIENTS)))))


asyncio.run(main())
