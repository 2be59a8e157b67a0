const BADGES = new Map([
  ["won", ["Won", "good"]],
  ["half_won", ["Half won", "good"]],
  ["dead_heat", ["Dead heat", "good"]],
  ["lost", ["Lost", "bad"]],
  ["half_lost", ["Half lost", "bad"]],
  ["void", ["Void", "plain"]],
  ["open", ["Open", "plain"]],
  ["partially_cashed_out", ["Part cashed out", "good"]],
  ["cashed_out", ["Cashed out", "good"]],
  ["settled", ["Settled", "plain"]],
  ["up", ["Up", "good"]],
  ["down", ["Down", "bad"]],
  ["silent", ["Silent", "bad"]],
]);

/** The state of a bet or a source, or a leg's result. */
export function Badge({ code }: { code: string }) {
  const [label, tone] = BADGES.get(code) ?? [code, "plain"];
  return <span class={`badge ${tone}`}>{label}</span>;
}
