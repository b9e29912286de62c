import { startPayment } from './payment.js';
import { headers, pause } from './session.js';
import { onSubmit, render } from './view.js';

async function createOrder(): Promise<string> {
  for (; ; await pause(1000)) {
    const response = await fetch('/api/orders', { method: 'POST', headers }).catch(() => undefined);
    if (response?.ok) return (await response.json()).id;
    render({ phase: 'unreachable' });
  }
}

// The order's id outlives the page, and so does the payment that is named after it.
const query = new URLSearchParams(location.search);
const known = query.has('new') ? null : (query.get('order') ?? localStorage.getItem('order'));
const orderId = known && /^[0-9a-f]+$/.test(known) ? known : await createOrder();
localStorage.setItem('order', orderId);
history.replaceState(null, '', `?order=${orderId}`);

const payment = startPayment(orderId, render);
onSubmit(payment.pay, payment.check);
