"""The agent, its tools, and how it goes on after an approval."""

import sqlite3
from decimal import Decimal
from typing import Annotated

from pydantic import Field
from pydantic_ai import Agent, DeferredToolRequests
from scripted import model

import sayso
from sayso.adapters.pydantic_ai import SaysoCapability, resume_arguments, saved_run


def build_agent(gate, store):
    """Returns the function that runs one turn of a chat. Call it inside the chat's scope."""

    def needs_a_manager(call):
        limit = call.context["limit"]
        if call.args["amount"] <= limit:
            return False
        return sayso.Ask(approvers=["group:manager"], reason=f"Over the limit of ${limit}")

    @gate.tool(ask=needs_a_manager, summary="Refund ${amount} for order {order}")
    def refund(
        order: int,
        amount: Annotated[Decimal, Field(gt=0, decimal_places=2)],
        db: Annotated[sqlite3.Connection, sayso.Inject(lambda call: store.connect())],
        customer: Annotated[str, sayso.Inject(lambda call: call.tenant)],
    ) -> str:
        """Pay back some or all of an order."""
        db.execute("INSERT INTO refunds VALUES (?, ?, ?)", (customer, order, str(amount)))
        return f"Refunded ${amount:,} for order {order}."

    @gate.tool(ask=False)
    def mail_customer(text: str) -> str:
        """Tell the person who placed the order."""
        return f"I wrote to the customer: {text}"

    agent = Agent(
        model,
        tools=[refund, mail_customer],
        output_type=[str, DeferredToolRequests],
        capabilities=[SaysoCapability(gate, pause=True)],
    )

    async def turn(tenant, chat, **arguments):
        result = await agent.run(**arguments)
        if isinstance(result.output, DeferredToolRequests):
            store.say(
                tenant, chat, "agent", "I have asked a manager, and will go on when they answer."
            )
            await gate.apark(saved_run(result))
        else:
            store.say(tenant, chat, "agent", result.output)

    @gate.on_ready
    async def go_on(parked):
        await turn(parked.tenant, parked.chat, **resume_arguments(parked.state))

    return turn
