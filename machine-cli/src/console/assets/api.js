// The server. Every address is relative, and so carries the token that the page's own does.

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

/** The server's refusal, in its own words. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {object} query */
export function encode(query) {
  return String(new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined)));
}

/**
 * @param {string} address
 * @param {RequestInit} options
 */
async function request(address, options) {
  const response = await fetch(address, options);
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response.json();
}

/**
 * @template Answer
 * @param {string} name
 * @param {Query} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
export function get(name, query, signal) {
  return request(`api/${name}?${encode(query)}`, { signal });
}

/**
 * @param {string} name
 * @param {object} body
 */
export function post(name, body) {
  const headers = { "content-type": "application/json" };
  return request(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) });
}

/**
 * Fetches an SVG. The page's policy forbids parsing any string as markup, and this way needs none.
 * @param {Query} query
 * @returns {Promise<SVGSVGElement>}
 */
export function getPicture(query) {
  return new Promise((resolve, reject) => {
    const loader = new XMLHttpRequest();
    loader.open("GET", `api/picture?${encode(query)}`);
    loader.onloadend = () => {
      const picture = loader.responseXML?.documentElement;
      if (picture instanceof SVGSVGElement) resolve(picture);
      else reject(loader.status ? new Refusal(loader.responseText, loader.status) : new TypeError("no answer"));
    };
    loader.send();
  });
}
