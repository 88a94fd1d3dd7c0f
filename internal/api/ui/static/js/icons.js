// Line icons on a 24 by 24 grid.

const ring = 'M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0-18z';

/** A group of sections may add its own. */
export const paths = {
  overview: 'M3 12h4l3-8 4 16 3-8h4',
  services: 'M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9',
  nodes: 'M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01',
  folder: 'M3 6h6l2 2.5h10V19H3z',
  file: 'M6 3h8l4 4v14H6zM14 3v4h4',
  lock: 'M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4',
  key: 'M8 11a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9zM11.5 12.5L20 4M16.5 7.5l3 3',
  shield: 'M12 3l8 3v6c0 4.5-3.5 7.5-8 9c-4.5-1.5-8-4.5-8-9V6z',
  history: `${ring}M12 7v5l3.5 2`,
  role: 'M12 4a4 4 0 1 0 0 8a4 4 0 1 0 0-8zM4.5 20c1-3.5 4-5 7.5-5s6.5 1.5 7.5 5',
  login: 'M14 4h6v16h-6M3 12h11M10 8l4 4-4 4',
  passing: `${ring}M8 12.5l2.75 2.75L16 9.5`,
  warning: 'M12 3.5L21.5 20h-19zM12 10v4M12 17h.01',
  critical: `${ring}M9 9l6 6M15 9l-6 6`,
  info: `${ring}M12 11v5M12 8h.01`,
  search: 'M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13zM15.5 15.5L20 20',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  theme: 'M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5z',
  keyboard: 'M2.5 6h19v12h-19zM7 10h.01M12 10h.01M17 10h.01M8 14.5h8',
  unplugged: `${ring}M5.75 5.75l12.5 12.5`,
  leader: 'M4 18L3 7l5.5 4L12 5l3.5 6L21 7l-1 11z',
};

/** @param {keyof paths} name */
export function icon(name) {
  const [svg, path] = ['svg', 'path'].map((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag));
  svg.setAttribute('class', 'icon');
  svg.setAttribute('viewBox', '0 0 24 24');
  svg.setAttribute('aria-hidden', 'true');
  path.setAttribute('d', paths[name]);
  svg.append(path);
  return svg;
}
