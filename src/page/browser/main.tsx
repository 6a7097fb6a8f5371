import { render } from 'preact';

import type { Start } from '../view.ts';
import { FleetPage } from './fleet-page.tsx';

const [data, page] = [document.getElementById('start'), document.getElementById('page')];
if (data && page) render(<FleetPage start={JSON.parse(data.textContent) as Start} />, page);
