// Holds the current state. `dispatch` is the only way to change it.

const listeners = [];
let state = null;

export const getState = () => state;
export const subscribe = (listener) => listeners.push(listener);

// Applies `transition(state, ...parameters)`, and passes the new state to each listener.
export function dispatch(transition, ...parameters) {
  state = transition(state, ...parameters);
  for (const listener of listeners) listener(state);
}
