import { StrictMode } from 'react';
import { hydrateRoot } from 'react-dom/client';
import { Checkout } from '../../examples/recipes/react.js';

// localStorage stands in for the session cookie, and for the order that a server would render.
const signedInAs = () => localStorage.session;

function App() {
  const order = { id: '1', owner: localStorage.owner ?? 'user:1' };
  return (
    <StrictMode>
      <Checkout key={order.id} order={order} signedInAs={signedInAs} />
    </StrictMode>
  );
}

const root = hydrateRoot(document.querySelector('main'), <App />);
globalThis.rerender = () => root.render(<App />);
globalThis.logOut = () => {
  delete localStorage.session;
  root.render(<p role="status">Signed out.</p>);
};
