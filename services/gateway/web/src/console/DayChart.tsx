import type { schemas } from "@cashout/client";
import { money } from "../money.js";
import { daysBetween } from "./days.js";

const HEIGHT = 100;

interface Props {
  currency: string;
  totals: readonly schemas.DayTotal[];
  first: string;
  last: string;
}

/** A bar for what one currency paid on each day. Floats only size the bars. */
export function DayChart({ currency, totals, first, last }: Props) {
  const values = totals.map(({ net }) => Number(net));
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const y = (value: number) => (HEIGHT * (high - value)) / (high - low || 1);
  const days = daysBetween(first, last) + 1;
  return (
    <figure>
      <svg
        class="bars"
        viewBox={`0 0 ${days} ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${currency} paid on each day`}
      >
        {totals.map(({ day, net }) => (
          <rect
            key={day}
            class={Number(net) < 0 ? "negative" : undefined}
            x={daysBetween(first, day) + 0.1}
            width={0.8}
            y={y(Math.max(0, Number(net)))}
            height={Math.abs(y(Number(net)) - y(0))}
          >
            <title>{`${day}: ${money(net, currency)}`}</title>
          </rect>
        ))}
        <line x2={days} y1={y(0)} y2={y(0)} />
      </svg>
      <figcaption class="spread hint">
        <span>{first}</span> <b>{currency}</b> <span>{last}</span>
      </figcaption>
    </figure>
  );
}
