from agents import Runner

from . import openai_agents


async def streamed(agent, given):
    result = Runner.run_streamed(agent, given)
    async for _ in result.stream_events():
        pass
    return result


async def run(job, state, resuming):
    return await openai_agents.run(job, state, resuming, streamed)
