// Generated from contracts/schemas by `make generate`. Do not edit.

export type Message =
  | Accept
  | BetSnapshot
  | CashoutPending
  | CashoutResult
  | CashoutReversed
  | OrderBody
  | OrderResult
  | QuoteOffered
  | AttemptPage
  | CashoutPage
  | ControlPage
  | Coverage
  | DayTotals
  | Events
  | ExposurePage
  | LedgerPage
  | Matches
  | OfferPage
  | PaidCashouts
  | PolicyPage
  | Report
  | SignedIn
  | Sources
  | UnconfirmedPage;
/**
 * What the customer will take if the price has moved since the quote.
 */
export type Accept = "quoted" | "higher" | "any";
export type OrderState = string;
export type CashoutStatus = string;
export type BetStatus = string;
/**
 * What happens to a cashout if the operator who is looking at it reverses it.
 */
export type ReversalStatus = string;

/**
 * A bet as it is stored now. Trust it over the stream, which can miss or delay updates.
 */
export interface BetSnapshot {
  state: string;
  stake: string;
  cashed_stake: string;
  remaining_stake: string;
  cashout_paid: string;
  settlement_paid: string;
  bet_id: string;
  bet_version: number;
  currency: string;
  legs: LegNow[];
  system?: number[];
  each_way?: boolean;
  free_bet?: boolean;
  outcome?: string;
  indicative: Indicative;
  /**
   * Absent when no stake can be cashed out any more.
   */
  stake_range?: StakeRange;
  pending?: PendingCashout;
  /**
   * The latest cashout that has not been reversed.
   */
  last_cashout?: Cashout;
  /**
   * The live orders, then the most recent ended ones: 20 at most.
   */
  orders?: OrderSummary[];
  /**
   * Absent until the bet has paid something, and always absent if no wallet is configured.
   */
  wallet?: WalletStatus;
  /**
   * The latest five changes, oldest first.
   */
  changes?: BetChange[];
}
/**
 * A leg with its current odds or its result.
 */
export interface LegNow {
  market_id: string;
  selection_id: string;
  /**
   * The odds taken, before any deduction.
   */
  odds: string;
  /**
   * Present if `odds` were boosted. Cashout is priced on these.
   */
  base_odds?: string;
  /**
   * If true, the odds taken are not known yet: show "SP" in place of `odds`.
   */
  starting_price?: boolean;
  /**
   * The share of the winnings that is taken off, for non-runners since the bet was placed.
   */
  deduction?: string;
  /**
   * Absent once the leg is decided, or if the feed gives only a probability.
   */
  current_odds?: string;
  /**
   * The selection's name. Each of the three names is absent unless the feed has sent it.
   */
  name?: string;
  market_name?: string;
  event_name?: string;
  banker?: boolean;
  /**
   * Present if the bet is each way.
   */
  place?: QuotedPlace;
  /**
   * `won`, `lost` or `void`, once the leg is decided.
   */
  result?: string;
  /**
   * `half_won`, `half_lost` or `dead_heat`, if `result` applies to only part of the stake.
   */
  result_detail?: string;
}
export interface QuotedPlace {
  market_id: string;
  selection_id: string;
  /**
   * The odds taken, before any deduction.
   */
  odds: string;
  /**
   * Present if `odds` were boosted. Cashout is priced on these.
   */
  base_odds?: string;
  /**
   * If true, the odds taken are not known yet: show "SP" in place of `odds`.
   */
  starting_price?: boolean;
  /**
   * The share of the winnings that is taken off, for non-runners since the bet was placed.
   */
  deduction?: string;
  /**
   * Absent once the leg is decided, or if the feed gives only a probability.
   */
  current_odds?: string;
  /**
   * The selection's name. Each of the three names is absent unless the feed has sent it.
   */
  name?: string;
  market_name?: string;
  event_name?: string;
  /**
   * `won`, `lost` or `void`, once the place is decided.
   */
  result?: string;
  result_detail?: string;
}
/**
 * The current value of all the remaining stake, or the reason for none. It is not an offer.
 */
export interface Indicative {
  amount?: string;
  reason?: string;
  cause?: string;
  delay_seconds?: number;
  /**
   * Only for staff: the bet is in shadow, so its customer gets no offer.
   */
  shadow?: boolean;
}
/**
 * A partial cashout takes at least `min` and leaves at least `min`. `max` is a full cashout.
 */
export interface StakeRange {
  min: string;
  max: string;
  step: string;
}
export interface PendingCashout {
  idempotency_key: string;
  cashout_stake: string;
  due_at: string;
  /**
   * Present if the cashout is a step of a standing order.
   */
  order_id?: string;
}
/**
 * A committed cashout. Only `cashout.reverse` undoes it.
 */
export interface Cashout {
  cashout_id: string;
  cashout_stake: string;
  amount: string;
  currency: string;
  committed_at: string;
}
export interface OrderSummary {
  order_id: string;
  state: OrderState;
  filled_stake: string;
  paid: string;
  /**
   * `paid` ÷ `filled_stake`, rounded down to six places. Absent until a step fills.
   */
  average_price?: string;
  steps?: StepSummary[];
  expires_at?: string;
  /**
   * Why it was rejected, or cancelled by the engine.
   */
  reason?: string;
  cause?: string;
}
export interface StepSummary {
  cashout_stake: string;
  /**
   * The currency's smallest unit, for a stop-loss that gave none.
   */
  at_least: string;
  /**
   * Present if the step is a stop-loss.
   */
  at_most?: string;
  /**
   * Present once the step has filled.
   */
  paid?: string;
}
export interface WalletStatus {
  /**
   * `in_progress`, `refused`, or `confirmed` once all the bet's payments are in the wallet.
   */
  state: string;
  /**
   * The sum of the transfers that the wallet has confirmed.
   */
  credited: string;
  /**
   * The sum of the payments that wait behind a refused transfer.
   */
  held?: string;
}
/**
 * Something that the sportsbook did to a bet, other than settle it for the first time.
 */
export interface BetChange {
  /**
   * `amended`, `reopened`, `settled_again` or `reversed`.
   */
  type: string;
  at: string;
  cashout_id?: string;
  /**
   * For a reversal, what the cashout had paid.
   */
  amount?: string;
}
/**
 * A cashout has started its in-play delay.
 */
export interface CashoutPending {
  type: "cashout.pending";
  /**
   * The same each time that this event is delivered.
   */
  event_id: string;
  bet_id: string;
  account_id: string;
  /**
   * Starts at 1 and has no gaps.
   */
  bet_version: number;
  occurred_at: string;
  correlation_id: string;
  /**
   * The signed change to the wallet, which may be zero. Apply it once for each `event_id`.
   */
  wallet_delta: string;
  currency: string;
  bet: BetSummary;
  idempotency_key: string;
  cashout_stake: string;
  due_at: string;
  /**
   * Present if the cashout is a step of a standing order.
   */
  order_id?: string;
}
/**
 * The bet just after the event.
 */
export interface BetSummary {
  state: string;
  stake: string;
  cashed_stake: string;
  remaining_stake: string;
  cashout_paid: string;
  settlement_paid: string;
}
/**
 * The answer to `cashout.commit`. Only `committed` and `rejected` are final.
 */
export interface CashoutResult {
  type?: "cashout.result";
  /**
   * Absent only if the request had no valid `bet_id`.
   */
  bet_id?: string;
  correlation_id: string;
  reason?: string;
  /**
   * With `invalid_message`: the path of the invalid value, such as `legs.0.odds`.
   */
  field?: string;
  /**
   * With `invalid_message`: a human-readable description of the error.
   */
  detail?: string;
  idempotency_key?: string;
  status: CashoutStatus;
  replayed?: boolean;
  cause?: string;
  /**
   * If committed, this cashout. If rejected, the earlier cashout that used up the stake.
   */
  cashout?: Cashout;
  /**
   * With `price_changed`: what the same stake is worth now.
   */
  current_amount?: string;
  /**
   * During the in-play delay: the earliest time at which the cashout is decided.
   */
  due_at?: string;
}
/**
 * A cashout was undone, and its stake is at risk again.
 *
 * `wallet_delta` takes back the amount, less what a settled bet now pays on that stake.
 */
export interface CashoutReversed {
  type: "cashout.reversed";
  /**
   * The same each time that this event is delivered.
   */
  event_id: string;
  bet_id: string;
  account_id: string;
  /**
   * Starts at 1 and has no gaps.
   */
  bet_version: number;
  occurred_at: string;
  correlation_id: string;
  /**
   * The signed change to the wallet, which may be zero. Apply it once for each `event_id`.
   */
  wallet_delta: string;
  currency: string;
  bet: BetSummary;
  cashout_id: string;
  idempotency_key: string;
  cashout_stake: string;
  /**
   * What the cashout had paid.
   */
  amount: string;
  /**
   * Present if the cashout was a step of a standing order.
   */
  order_id?: string;
}
export interface OrderBody {
  /**
   * @minItems 1
   * @maxItems 20
   */
  steps: Step[];
  expires_at?: string;
}
/**
 * Cash out `cashout_stake` when it is worth `at_least` or more, and `at_most` or less.
 */
export interface Step {
  cashout_stake: string | number;
  /**
   * The step never pays less. Only a stop-loss may leave it out, or give 0.
   */
  at_least?: string | number;
  /**
   * Makes the step a stop-loss, which waits until its stake is worth this or less.
   */
  at_most?: string | number;
}
/**
 * The answer to `order.place` or `order.cancel`. A repeat shows the order as it is now.
 */
export interface OrderResult {
  type?: "order.result";
  /**
   * Absent only if the request had no valid `bet_id`.
   */
  bet_id?: string;
  correlation_id: string;
  reason?: string;
  /**
   * With `invalid_message`: the path of the invalid value, such as `legs.0.odds`.
   */
  field?: string;
  /**
   * With `invalid_message`: a human-readable description of the error.
   */
  detail?: string;
  command?: string;
  order_id?: string;
  status: BetStatus;
  replayed?: boolean;
  cause?: string;
  order?: OrderSummary;
}
/**
 * A cashout offer. Nothing is reserved or paid until `cashout.commit` sends its token.
 */
export interface QuoteOffered {
  type?: "quote.offered";
  bet_id: string;
  correlation_id: string;
  account_id: string;
  offer_token: string;
  cashout_stake: string;
  amount: string;
  currency: string;
  bet_version: number;
  issued_at: string;
  expires_at: string;
  delay_seconds: number;
  legs: QuotedLeg[];
}
export interface QuotedLeg {
  market_id: string;
  selection_id: string;
  /**
   * The odds taken, before any deduction.
   */
  odds: string;
  /**
   * Present if `odds` were boosted. Cashout is priced on these.
   */
  base_odds?: string;
  /**
   * If true, the odds taken are not known yet: show "SP" in place of `odds`.
   */
  starting_price?: boolean;
  /**
   * The share of the winnings that is taken off, for non-runners since the bet was placed.
   */
  deduction?: string;
  /**
   * Absent once the leg is decided, or if the feed gives only a probability.
   */
  current_odds?: string;
  /**
   * The selection's name. Each of the three names is absent unless the feed has sent it.
   */
  name?: string;
  market_name?: string;
  event_name?: string;
  banker?: boolean;
  /**
   * Present if the bet is each way.
   */
  place?: QuotedPlace;
}
/**
 * A page of attempts, oldest first.
 */
export interface AttemptPage {
  attempts: Attempt[];
  next_cursor?: string;
}
/**
 * One request that reached the commit service.
 */
export interface Attempt {
  pricing?: Evidence;
  /**
   * Why `pricing` is absent: `not_priced`, or `earlier_release` if version 0.1.0 decided it.
   */
  no_pricing?: string;
  reversal?: Reversal;
  at: string;
  bet_id: string;
  /**
   * `cashout`, `place`, `cancel`, `step`, or `unreadable` for one that failed its schema.
   */
  kind: string;
  /**
   * The idempotency key, or the order id.
   */
  key?: string;
  correlation_id: string;
  /**
   * For a key's first attempt, the current status. For a repeat, the status in its reply.
   */
  status: string;
  replayed: boolean;
  reason?: string;
  cause?: string;
  decided_at?: string;
  cashout?: Cashout;
  /**
   * The state of the cashout's wallet transfer, if the notifier has one.
   */
  transfer?: string;
  /**
   * For a `place`, the steps of the order that have been decided.
   */
  steps?: StepAttempt[];
}
/**
 * All that is needed to price the cashout again.
 */
export interface Evidence {
  /**
   * The version of the pricing rules that decided the cashout.
   */
  formula?: number;
  currency: string;
  /**
   * The bet's whole stake.
   */
  stake: string;
  cashout_stake: string;
  legs: LegEvidence[];
  system?: number[];
  each_way?: boolean;
  free_bet?: boolean;
  max_payout?: string;
  margin: string;
  price_tolerance: string;
  max_amount?: string;
  /**
   * Present if a policy set this term.
   */
  overround?: string;
  /**
   * Present if the grace period applied, so that the offer was at least the stake.
   */
  grace_seconds?: number;
  /**
   * For each term, the policy that set it. A term that is not listed came from the settings.
   */
  policies?: {
    [k: string]: PolicyId;
  };
  /**
   * What `cashout_stake` was worth at these prices. Absent if there was no offer.
   */
  current_amount?: string;
  /**
   * The offer that was taken, or the `at_least` of an order's step.
   */
  quoted_amount: string;
  accept: Accept;
  min_amount?: string;
  /**
   * Present for a stop-loss, which is paid only if `current_amount` is no higher.
   */
  at_most?: string;
}
export interface LegEvidence {
  market_id: string;
  selection_id: string;
  /**
   * This and `as_of` identify the update that gave the price. Absent if there was no update.
   */
  sequence?: number;
  as_of?: string;
  /**
   * The time of the last heartbeat from the market's source.
   */
  vouched_at?: string;
  /**
   * The market's status. An open market may show `source_down`, or `inactive` for a selection.
   */
  status?: string;
  /**
   * Present if the market was in play.
   */
  delay_seconds?: number;
  /**
   * Why the market could not be trusted, if it could not.
   */
  doubt?: string;
  doubt_since?: string;
  current_odds?: string;
  probabilities?: Probabilities;
  result?: Result;
  /**
   * The odds taken, before any deduction.
   */
  odds: string;
  /**
   * The odds before a boost, used in place of `odds`.
   */
  base_odds?: string;
  deduction?: string;
  /**
   * The chance of a win with the overround removed, used in place of 1 ÷ `current_odds`.
   */
  chance?: string;
  /**
   * The overround could not be measured, so the margin was applied once for this leg.
   */
  unmeasured?: boolean;
  /**
   * Present for a bet builder.
   */
  parts?: SelectionEvidence[];
  banker?: boolean;
  /**
   * Present if the bet is each way.
   */
  place?: MarketEvidence;
}
/**
 * The chances of a selection that may be refunded, or half won or half lost.
 */
export interface Probabilities {
  win: string | number;
  half_win?: string | number;
  refund?: string | number;
  half_lose?: string | number;
}
/**
 * How a selection was decided.
 */
export interface Result {
  won: boolean;
  /**
   * The share of the stake that is handed back: 1 for a void, 0.5 for a half win or loss.
   */
  void_factor?: string | number;
  /**
   * The share of a win that is paid: 0.25 in a four-way dead heat. A win cannot have 0.
   */
  dead_heat_factor?: string | number;
}
/**
 * A selection and its market, as they were when the cashout was decided.
 */
export interface SelectionEvidence {
  market_id: string;
  selection_id: string;
  /**
   * This and `as_of` identify the update that gave the price. Absent if there was no update.
   */
  sequence?: number;
  as_of?: string;
  /**
   * The time of the last heartbeat from the market's source.
   */
  vouched_at?: string;
  /**
   * The market's status. An open market may show `source_down`, or `inactive` for a selection.
   */
  status?: string;
  /**
   * Present if the market was in play.
   */
  delay_seconds?: number;
  /**
   * Why the market could not be trusted, if it could not.
   */
  doubt?: string;
  doubt_since?: string;
  current_odds?: string;
  probabilities?: Probabilities;
  result?: Result;
}
/**
 * A selection that the bet is on.
 */
export interface MarketEvidence {
  market_id: string;
  selection_id: string;
  /**
   * This and `as_of` identify the update that gave the price. Absent if there was no update.
   */
  sequence?: number;
  as_of?: string;
  /**
   * The time of the last heartbeat from the market's source.
   */
  vouched_at?: string;
  /**
   * The market's status. An open market may show `source_down`, or `inactive` for a selection.
   */
  status?: string;
  /**
   * Present if the market was in play.
   */
  delay_seconds?: number;
  /**
   * Why the market could not be trusted, if it could not.
   */
  doubt?: string;
  doubt_since?: string;
  current_odds?: string;
  probabilities?: Probabilities;
  result?: Result;
  /**
   * The odds taken, before any deduction.
   */
  odds: string;
  /**
   * The odds before a boost, used in place of `odds`.
   */
  base_odds?: string;
  deduction?: string;
  /**
   * The chance of a win with the overround removed, used in place of 1 ÷ `current_odds`.
   */
  chance?: string;
  /**
   * The overround could not be measured, so the margin was applied once for this leg.
   */
  unmeasured?: boolean;
  /**
   * Present for a bet builder.
   */
  parts?: SelectionEvidence[];
}
export interface PolicyId {
  scope: string;
  id: string;
  sequence: number;
}
export interface Reversal {
  at: string;
  actor?: string;
  note?: string;
  /**
   * The second operator, if the reversal needed one.
   */
  approved_by?: string;
}
/**
 * A step of a standing order that was paid, or was rejected after its in-play delay.
 */
export interface StepAttempt {
  pricing?: Evidence;
  /**
   * Why `pricing` is absent: `not_priced`, or `earlier_release` if version 0.1.0 decided it.
   */
  no_pricing?: string;
  reversal?: Reversal;
  key: string;
  status: string;
  reason?: string;
  cause?: string;
  decided_at: string;
}
/**
 * A page of the cashouts of a market or a group, oldest first.
 */
export interface CashoutPage {
  cashouts: PaidCashout[];
  /**
   * The totals of this page.
   */
  totals: ReversalTotal[];
  /**
   * False if no market and no bet has this id.
   */
  is_known: boolean;
  /**
   * Whether a market of the search still gives offers. Only the first page has it.
   */
  is_offering?: boolean;
  /**
   * A page can be short, or empty, and still have a next one.
   */
  next_cursor?: string;
}
export interface PaidCashout {
  cashout_id: string;
  bet_id: string;
  account_id: string;
  key: string;
  /**
   * Present if the cashout is a step of a standing order.
   */
  order_id?: string;
  cashout_stake: string;
  amount: string;
  currency: string;
  paid_at: string;
  status: ReversalStatus;
  /**
   * What its reversal would move, or has moved. Absent if the reversal would be refused.
   */
  wallet_delta?: string;
  reversal?: Reversal;
  /**
   * A reversal that waits for a second operator.
   */
  reversal_request?: Reversal;
  /**
   * The state of the reversal's wallet transfer, if the notifier has one.
   */
  reversal_transfer?: string;
}
export interface ReversalTotal {
  status: ReversalStatus;
  currency: string;
  cashouts: number;
  /**
   * What the cashouts paid.
   */
  amount: string;
  /**
   * The sum of each `wallet_delta` that is below 0, as a positive amount.
   */
  taken_back: string;
  /**
   * The sum of each `wallet_delta` that is above 0.
   */
  paid_out: string;
}
/**
 * A page of the stops that hold, or of the history of controls. The oldest is first.
 */
export interface ControlPage {
  controls: ControlState[];
  next_cursor?: string;
}
export interface ControlState {
  scope: string;
  id: string;
  enabled: boolean;
  /**
   * -1 for a reversal's hold, and for a stop with an unreadable sequence. Any lift ends them.
   */
  sequence: number;
  actor?: string;
  /**
   * Absent until the control is known to have taken effect.
   */
  set_at?: string;
  note?: string;
  expires_at?: string;
  /**
   * Present if the stop cancels standing orders.
   */
  cancel_orders?: boolean;
  /**
   * In the answer to a PUT, the request's fields that were not known.
   */
  ignored_fields?: string[];
}
/**
 * What a control covers.
 */
export interface Coverage {
  /**
   * How many of its markets have not closed. Absent unless the scope is `market` or `group`.
   */
  markets?: number;
  /**
   * How many of its bets can still be cashed out. Absent until they have been counted.
   */
  bets?: number;
  /**
   * When the count of bets began.
   */
  as_of?: string;
  /**
   * Of the stops that hold now, the one that lasts longest.
   */
  switched_off?: ControlState;
}
export interface DayTotals {
  days: DayTotal[];
}
export interface DayTotal {
  currency: string;
  entries: number;
  /**
   * What cashouts paid, less what reversals took back.
   */
  cashouts: string;
  settlements: string;
  net: string;
  /**
   * The day in UTC.
   */
  day: string;
}
export interface Events {
  /**
   * At most 20 events. Each has a market that has not closed.
   */
  events: NamedEvent[];
}
export interface NamedEvent {
  event_id: string;
  name: string;
  /**
   * The group id with which a control stops the event's markets.
   */
  group: string;
}
/**
 * A page of markets by currency, the largest stake first.
 */
export interface ExposurePage {
  exposure?: MarketExposure[];
  /**
   * When the count began. If it is absent, the first count has not ended yet, so ask again.
   */
  as_of?: string;
  next_cursor?: string;
}
/**
 * The live bets that have an open leg on a market. A multiple counts in full on each one.
 */
export interface MarketExposure {
  market_id: string;
  market_name?: string;
  event_name?: string;
  currency: string;
  bets: number;
  open_stake: string;
  cashout_value: string;
  /**
   * How many of the bets have no offer. `cashout_value` leaves them out.
   */
  unpriced_bets: number;
}
/**
 * A page of ledger entries, oldest first.
 */
export interface LedgerPage {
  entries: LedgerEntry[];
  /**
   * The totals of the whole period. Only the first page has them.
   */
  totals?: LedgerTotal[];
  next_cursor?: string;
}
export interface LedgerEntry {
  event_id: string;
  posted_at: string;
  bet_id: string;
  account_id: string;
  /**
   * What is paid for: `cashout:KEY`, `step:ORDER/N`, `reversal:ID` or `settlement:REVISION`.
   */
  source: string;
  debit: string;
  credit: string;
  /**
   * Always positive. `debit` and `credit` give the direction.
   */
  amount: string;
  currency: string;
}
/**
 * What customers were paid, less what was taken back.
 */
export interface LedgerTotal {
  currency: string;
  entries: number;
  /**
   * What cashouts paid, less what reversals took back.
   */
  cashouts: string;
  settlements: string;
  net: string;
}
export interface Matches {
  /**
   * At most 20 of each kind.
   */
  matches: Match[];
}
export interface Match {
  /**
   * What the id belongs to: an `account`, a `bet`, a `key` or a `correlation_id`.
   */
  kind: string;
  account_id: string;
  bet_id?: string;
}
/**
 * A page of offers made and refused, oldest first.
 */
export interface OfferPage {
  offers: LoggedOffer[];
  next_cursor?: string;
}
/**
 * The answer to one request for a quote, without its token.
 */
export interface LoggedOffer {
  at: string;
  /**
   * `quote.offered` or `quote.unavailable`.
   */
  type: string;
  bet_id: string;
  correlation_id: string;
  cashout_stake?: string;
  amount?: string;
  currency?: string;
  expires_at?: string;
  delay_seconds?: number;
  legs?: QuotedLeg[];
  reason?: string;
  cause?: string;
}
export interface PaidCashouts {
  bet_id: string;
  account_id: string;
  currency: string;
  state: string;
  outcome?: string;
  /**
   * The latest 200 cashouts, oldest first.
   */
  cashouts: PaidCashout[];
}
/**
 * A page of the policies in force, or of their history. The oldest is first.
 */
export interface PolicyPage {
  policies: PolicyState[];
  next_cursor?: string;
}
/**
 * One version of a policy. It has no terms if it removed the policy.
 */
export interface PolicyState {
  scope: string;
  id: string;
  sequence: number;
  margin?: string;
  price_tolerance?: string;
  max_amount?: {
    [k: string]: string;
  };
  overround?: string;
  shadow?: boolean;
  grace_seconds?: number;
  extra_delay_seconds?: number;
  actor?: string;
  /**
   * Absent until the policy is known to have taken effect.
   */
  set_at?: string;
}
/**
 * What the cashouts of a period paid, against what their stakes would have returned.
 */
export interface Report {
  /**
   * When the report began to read. Later settlements and reversals change its figures.
   */
  as_of: string;
  /**
   * The first instant of the period, if it has one.
   */
  starts_at?: string;
  /**
   * The first instant after the period, if it has one.
   */
  ends_at?: string;
  /**
   * The time zone of the gaming days.
   */
  tz: string;
  /**
   * The local time at which a gaming day starts.
   */
  day_starts: string;
  /**
   * What each row is for.
   */
  by: string;
  /**
   * The other margin, if one was asked for.
   */
  margin?: string;
  /**
   * A bet counts in the row of each of its groups, so rows by group must not be added up.
   */
  rows: ReportRow[];
  /**
   * One for each currency, in which every cashout counts once.
   */
  totals: ReportRow[];
}
/**
 * Some cashouts in one currency. The fields from `repriced_cashouts` on need a margin.
 */
export interface ReportRow {
  /**
   * The gaming day on which the cashouts were paid.
   */
  day?: string;
  /**
   * One of the bets' own groups. The row of the bets that are in no group has none.
   */
  group?: string;
  /**
   * How many legs each bet has.
   */
  legs?: number;
  /**
   * The currency of every amount in the row.
   */
  currency: string;
  /**
   * How many cashouts were paid and not reversed, whether or not their bets are settled.
   */
  cashouts: number;
  /**
   * The stake that those cashouts took.
   */
  stake: string;
  /**
   * What those cashouts paid.
   */
  paid: string;
  /**
   * How many of the cashouts are on bets that are settled, with a known return.
   */
  settled_cashouts: number;
  /**
   * The stake that the settled cashouts took.
   */
  settled_stake: string;
  /**
   * What the settled cashouts paid.
   */
  settled_paid: string;
  /**
   * What settled_stake would have returned. Compare it with settled_paid, and not with paid.
   */
  would_have_paid: string;
  /**
   * would_have_paid less settled_paid. It is negative if cashout cost the house money.
   */
  earned: string;
  /**
   * How many of the cashouts are on bets that are not settled yet, or were reopened.
   */
  unsettled_cashouts: number;
  /**
   * The stake that the unsettled cashouts took.
   */
  unsettled_stake: string;
  /**
   * What the unsettled cashouts paid.
   */
  unsettled_paid: string;
  /**
   * How many of the cashouts are on won or void bets whose return version 0.1.0 did not store.
   */
  unknown_return_cashouts: number;
  /**
   * The stake that the cashouts with an unknown return took.
   */
  unknown_return_stake: string;
  /**
   * What the cashouts with an unknown return paid.
   */
  unknown_return_paid: string;
  /**
   * How many more cashouts were paid and later reversed. No other column counts them.
   */
  reversed_cashouts: number;
  /**
   * The stake that the reversed cashouts had taken.
   */
  reversed_stake: string;
  /**
   * What the reversed cashouts had paid.
   */
  reversed_paid: string;
  /**
   * How many of the cashouts were priced again at the other margin, settled or not.
   */
  repriced_cashouts?: number;
  /**
   * What the repriced cashouts really paid.
   */
  repriced_paid?: string;
  /**
   * What the repriced cashouts would have paid at the other margin.
   */
  paid_at_margin?: string;
  /**
   * repriced_paid less paid_at_margin. It is negative if the other margin would pay more.
   */
  saved_at_margin?: string;
  /**
   * How many of the cashouts have no evidence to price them again from.
   */
  no_evidence_cashouts?: number;
  /**
   * What the cashouts with no evidence paid.
   */
  no_evidence_paid?: string;
}
export interface SignedIn {
  subject: string;
  /**
   * The staff scopes that the token grants.
   */
  scopes: string[];
}
export interface Sources {
  sources: SourceHealth[];
  /**
   * If true, quote is behind, and no market of any source gives an offer.
   */
  intake_is_stale: boolean;
}
export interface SourceHealth {
  source: string;
  /**
   * `up`, `down` or `silent`.
   */
  status: string;
  /**
   * The time of the source's last heartbeat, on the partition that is furthest behind.
   */
  as_of: string;
}
/**
 * A page of the payments that the wallet has not confirmed, oldest first.
 */
export interface UnconfirmedPage {
  transfers: UnconfirmedTransfer[];
  /**
   * The totals of the whole period. Only the first page has them.
   */
  totals?: UnconfirmedTotal[];
  next_cursor?: string;
}
export interface UnconfirmedTransfer {
  event_id: string;
  bet_id: string;
  account_id: string;
  /**
   * Negative if it takes money back.
   */
  amount: string;
  currency: string;
  /**
   * `queued` until the notifier has read it, then `new`, `unknown`, `pending` or `refused`.
   */
  state: string;
  at: string;
}
export interface UnconfirmedTotal {
  currency: string;
  transfers: number;
  owed: string;
  to_take_back: string;
}
