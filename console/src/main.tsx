import { QueryClientProvider } from '@tanstack/preact-query';
import { render } from 'preact';
import { cache } from './api/reads';
import { App } from './frame/app';
import { language } from './lib/language';
import { Toasts } from './ui/toasts';

document.documentElement.lang = language;
render(
  <QueryClientProvider client={cache}>
    <App />
    <Toasts />
  </QueryClientProvider>,
  document.getElementById('app') ?? document.body,
);
