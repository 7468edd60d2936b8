import { Store } from './store';

type Theme = 'light' | 'dark';

const system = matchMedia('(prefers-color-scheme: dark)');

function wanted(): Theme {
  const chosen = localStorage.getItem('theme');
  return chosen === 'light' || chosen === 'dark' ? chosen : system.matches ? 'dark' : 'light';
}

/** The system's, until the person chooses. What is drawn on a canvas must follow it. */
export const theme: Store<Theme> = new Store(wanted());

function apply(): void {
  document.documentElement.dataset.theme = wanted();
  theme.set(wanted());
}

export function switchTheme(): void {
  localStorage.setItem('theme', theme.get() === 'dark' ? 'light' : 'dark');
  apply();
}

system.addEventListener('change', apply);
apply();
