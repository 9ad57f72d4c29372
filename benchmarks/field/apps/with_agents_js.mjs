import { Agent, run, tool } from "@openai/agents";
import { z } from "zod";

const CITIES = ["Lisbon", "Nairobi", "Osaka", "Quito"];

const getWeather = tool({
  name: "get_weather",
  description: "Tell the weather in a city.",
  parameters: z.object({ city: z.string(), unit: z.enum(["celsius", "fahrenheit"]) }),
  execute: ({ city, unit }) => `It is 20 degrees ${unit} in ${city}.`,
});

const listCities = tool({
  name: "list_cities",
  description: "List the cities that have a weather station.",
  parameters: z.object({ containing: z.string() }),
  execute: ({ containing }) => {
    const found = CITIES.filter((city) => city.includes(containing));
    return `Cities with '${containing}' in their name: ${found.join(", ") || "none"}.`;
  },
});

const agent = new Agent({
  name: "Forecaster",
  instructions: "Answer questions about the weather.",
  model: "gpt-4o-mini",
  tools: [getWeather, listCities],
});
console.log((await run(agent, process.argv[2])).finalOutput);
