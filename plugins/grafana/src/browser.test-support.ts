// Grafana's packages need these as they load, so this is imported before them.
import 'global-jsdom/register';

Object.assign(globalThis, {
  matchMedia: () => new EventTarget(),
  CustomEvent: window.CustomEvent,
  IS_REACT_ACT_ENVIRONMENT: true,
});
