import { createDice } from '../soak/dice.ts';
import { TARGETS } from './targets.ts';

// The process that reads, so that a crash or a hang ends only this one. It is sent the name of an input, such as `lock 1 17`.

process.on('message', async (name: string) => {
  const target = TARGETS[name.split(' ')[0]];
  try {
    process.send?.({ isTaken: await target.read(target.make(createDice(name))) });
  } catch (error) {
    process.send?.({ failure: (error as Error).stack });
  }
});
process.send?.({});
