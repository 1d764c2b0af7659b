/** To a millionth of a unit, so that sums of decimals compare as a person would expect. */
export function roundUnits(units: number): number {
  return Math.round(units * 1e6) / 1e6;
}

export function sumUnits(units: readonly number[]): number {
  return roundUnits(units.reduce((sum, each) => sum + each, 0));
}

export function unitsFor(unitsPerHour: number, minutes: number): number {
  return roundUnits((unitsPerHour * minutes) / 60);
}

/** The longest cap, in hundredths of a minute, whose ceiling is within `units`. */
export function minutesFor(unitsPerHour: number, units: number): number {
  return Math.floor(roundUnits((units / unitsPerHour) * 6000)) / 100;
}
