// The line to the server. The page asks for each update once it has drawn the last.

const RETRY_MS = 2000;
const SILENCE_MS = 5000;

export class Connection {
  /** `wanted()` gives the fields of the next request. `onLost()` returns whether to try again. */
  constructor(path, { wanted = () => ({}), onOpen = () => {}, onUpdate, onLost }) {
    Object.assign(this, { path, wanted, onOpen, onUpdate, onLost });
    this.#open();
  }

  send(type, fields = {}) {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    this.socket.send(JSON.stringify({ type, ...fields }));
  }

  #open() {
    const address = new URL(this.path, location.href);
    address.protocol = address.protocol.replace("http", "ws");
    this.socket = new WebSocket(address);
    this.socket.onopen = () => {
      this.onOpen();
      this.#ask();
    };
    this.socket.onmessage = (message) => {
      clearTimeout(this.watchdog);
      // A hidden tab gets no animation frames, so it stops asking.
      requestAnimationFrame(() => this.#ask());
      this.onUpdate(JSON.parse(message.data));
    };
    this.socket.onclose = () => {
      clearTimeout(this.watchdog);
      if (this.onLost()) setTimeout(() => this.#open(), RETRY_MS);
    };
  }

  #ask() {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    this.send("next", this.wanted());
    clearTimeout(this.watchdog);
    this.watchdog = setTimeout(this.onLost, SILENCE_MS);
  }
}
