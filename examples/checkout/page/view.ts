import { dollars, PRICE_CENTS } from '../model.js';
import { setText } from './text.js';

const PAY = `Pay ${dollars(PRICE_CENTS)}`;

/** For each phase: a heading, an explanation, the button's label, and whether a card may be chosen. */
const PHASES = {
  loading: ['Loading your order…', 'One moment.', PAY, false],
  unreachable: ['The shop cannot be reached', 'This page will keep trying.', PAY, false],
  open: ['Ready to pay', 'These are test cards. No real money moves.', PAY, true],
  paying: ['Paying…', 'It is safe to reload this page.', 'Paying…', false],
  confirming: [
    'Still confirming your payment',
    'It may have gone through, so there is no need to pay again. We will keep checking, even after a reload.',
    'Check now',
    false,
  ],
  paid: ['Paid. Thank you!', 'We charged CARD once, and your order is on its way.', 'Paid', false],
  declined: ['Card declined', 'We could not charge CARD. Please try another.', PAY, true],
  refused: [
    'The shop did not take this payment',
    'It was not charged. Please try again.',
    PAY,
    true,
  ],
  unsent: [
    'The payment was not sent',
    'This browser could not save it. Allow site data or free some space, then try again.',
    PAY,
    true,
  ],
  expired: [
    'We could not confirm this payment',
    'Please contact us with your order number before you pay again.',
    PAY,
    false,
  ],
} as const;

export type Phase = keyof typeof PHASES;

export interface View {
  phase: Phase;
  orderId?: string;
  /** The last four digits of the card that the phase is about. */
  card?: string | null | undefined;
}

const form = document.querySelector('form') as HTMLFormElement;
const cards = form.elements.namedItem('card') as RadioNodeList;
const fieldset = form.querySelector('fieldset') as HTMLFieldSetElement;
const button = form.querySelector('button') as HTMLButtonElement;

export function render({ phase, orderId, card }: View): void {
  const [heading, detail, label, canChoose] = PHASES[phase];
  form.dataset.phase = phase;
  setText('#status-heading', heading);
  setText('#status-detail', detail.replace('CARD', card ? `the card ending ${card}` : 'that card'));
  setText('#order-id', orderId ? `Order ${orderId}` : '');
  setText('#pay', label);
  if (!canChoose && fieldset.contains(document.activeElement)) button.focus();
  fieldset.disabled = !canChoose;
  if (card && (phase === 'confirming' || phase === 'paid')) cards.value = card;
  // Not `disabled`, which would take the keyboard's focus away in the middle of a payment.
  button.ariaDisabled = String(!canChoose && phase !== 'confirming');
}

export function onSubmit(pay: (card: string) => unknown, check: () => unknown): void {
  form.addEventListener('submit', () => {
    const phase = form.dataset.phase as Phase;
    if (phase === 'confirming') check();
    // A double click needs no guard: its second half joins the first.
    else if (PHASES[phase][3] || phase === 'paying') pay(cards.value);
  });
}

form.addEventListener('submit', (event) => event.preventDefault());
