// Temperatures as form text, such as "21.5C".

export const UNIT_SYMBOLS = { C: "°C", F: "°F", K: "K" };
// A value in each unit is `celsius * scale + offset`.
const UNIT_SCALES = { C: { scale: 1, offset: 0 }, F: { scale: 1.8, offset: 32 }, K: { scale: 1, offset: 273.15 } };
const TEMPERATURE_PATTERN = /^([-+]?(?:\d+\.?\d*|\.\d+))\s*°?\s*([CFK])?$/i;

// Expresses `text` in `unit`. A bare number is already in `unit`. Other text is returned unchanged,
// for the server to reject.
export function convertTemperature(text, unit) {
  const match = TEMPERATURE_PATTERN.exec(text.trim());
  if (!match) return text;
  const sourceUnit = match[2]?.toUpperCase() ?? unit;
  if (sourceUnit === unit) return match[1] + unit;
  const [source, target] = [UNIT_SCALES[sourceUnit], UNIT_SCALES[unit]];
  const celsius = (Number(match[1]) - source.offset) / source.scale;
  return Number((celsius * target.scale + target.offset).toFixed(2)) + unit;
}
