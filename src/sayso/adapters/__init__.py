"""One module for each agent framework: `adk`, `claude`, `langchain`, `openai_agents` and
`pydantic_ai`. Each needs the extra of the same name, and only translates."""
