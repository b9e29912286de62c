import { v4 as uuid } from 'uuid';

/** Stands in for your sign-in. */
export const customer = localStorage.getItem('customer') ?? uuid();
localStorage.setItem('customer', customer);

export const headers = { authorization: `Bearer ${customer}` };

export const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
