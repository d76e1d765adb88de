// Pictures that come by address, and large ones tile by tile. OpenSeadragon follows the mouse and fingers and chooses
// the tiles. viewer.js paints them, since it also mixes the channels.

const RETRY_MS = 2000;
const MOST_TILES = 80; // that are kept decoded
// Of the screen's own pixels, to one of a tile. Finer tiles would cost a phone four times the bytes, unseen.
const LEAST_SCALE = 0.5 / Math.min(devicePixelRatio, 1.5);

const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MS));

// A Blob, or null if there is no such picture for this observer. It outlasts a lost connection, and a sign-out.
export async function fetchPicture(url, signal) {
  while (!signal?.aborted) {
    try {
      const response = await fetch(url, { signal, headers: { Accept: "application/json" } });
      if (response.status === 404) break;
      if (response.headers.get("Content-Type").startsWith("image/")) return await response.blob();
    } catch {
      // tried again below
    }
    await pause();
  }
  return null;
}

// A decoded image, or null if it is broken.
export async function imageFrom(source) {
  const src = source instanceof Blob ? URL.createObjectURL(source) : (source ?? "");
  const image = await decodedOrNull(Object.assign(new Image(), { src }));
  if (source instanceof Blob) URL.revokeObjectURL(src);
  return image;
}

const decodedOrNull = (image) => image.decode().then(() => image, () => null);

// Pictures and overviews come one after another, so that the first to be shown has the line to itself.
let line = Promise.resolve();
export function fetchInTurn(url) {
  const inPage = document.querySelector(`#first-picture[src="${url}"]`);
  inPage?.remove();
  return (line = line.then(async () => (inPage && (await decodedOrNull(inPage))) ?? imageFrom(await fetchPicture(url))));
}

const stepOf = ({ tiles }, level) => (level ? 2 ** (tiles.last_level - level) : tiles.overview_step);
const overviewWillDo = ({ tiles }, scale) => scale * tiles.overview_step <= 2 * LEAST_SCALE;

// A tile: its channels, its corner in the full picture, and how many of the picture's pixels one of its own spans.
export async function tileFrom(source, picture, level, column, row) {
  const { tiles, channels, height } = picture;
  const step = stepOf(picture, level);
  const [left, top] = [column, row].map((index) => index * tiles.side * step);
  const whole = await createImageBitmap(source);
  const rows = Math.min(level ? tiles.side : Infinity, Math.ceil((height - top) / step));
  if (whole.height !== rows * (channels.length || 1)) throw new Error("The study's display has changed.");
  // Cut apart, or one channel would bleed into the next where they are smoothed.
  const planes = await Promise.all(channels.map((_, index) => createImageBitmap(whole, 0, index * rows, whole.width, rows)));
  return { planes: planes.length ? planes : [whole], left, top, step };
}

const address = (picture, level, column, row) => `${picture.tiles.url}${level}/${column}/${row}`;

// The tiles that a picture needs when it fits the frame, so that it is sharp as soon as it is shown. They come after
// all overviews, and for as long as `isWanted()`.
export async function fetchAhead(picture, scale, isWanted) {
  if (!scale || overviewWillDo(picture, scale)) return;
  const { side, last_level } = picture.tiles;
  const level = last_level - Math.max(0, Math.ceil(Math.log2(LEAST_SCALE / scale)));
  const span = side * stepOf(picture, level);
  const lacking = [];
  for (let row = 0; level > 0 && row * span < picture.height; row++) {
    for (let column = 0; column * span < picture.width; column++) lacking.push(address(picture, level, column, row));
  }
  async function fetchSome() {
    while (lacking.length && (await line, isWanted())) {
      const url = lacking.shift();
      if (url && !picture.ahead.has(url)) await picture.ahead.set(url, fetchPicture(url)).get(url);
    }
  }
  await Promise.all([fetchSome(), fetchSome()]); // Two, so that the line is not idle for each round trip.
}

let library;
export function loadLibrary(src) {
  // It adds a style sheet unless it finds this, and the content security policy would refuse that. With no namespace
  // the element is no style sheet itself.
  if (!library) document.head.appendChild(document.createElementNS(null, "style")).setAttribute("data-openseadragon-mobile-css", "");
  const attempt = () =>
    new Promise((onload, onerror) => document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror })))
      .catch(() => pause().then(attempt));
  return (library ??= attempt());
}

// One large picture under the mouse and fingers. `page` has onOpen(), onDraw(scale, x, y) and onSharp().
// Scale is the screen's pixels to one of the picture's, and x and y are in its pixels, from its centre.
export class Explorer {
  tiles = []; // those in view, coarsest first
  state = "loading"; // or "sharp", or "failed"
  #stop = new AbortController();
  #isOpen = false;

  constructor(element, picture, mostScale, page) {
    Object.assign(this, { element, picture, page });
    const gestures = { clickToZoom: false, dblClickToZoom: true, flickEnabled: false };
    this.viewer = OpenSeadragon({
      element,
      drawer: drawerThatCalls((tiles) => this.#onDraw(tiles)),
      showNavigationControl: false,
      keyboardNavEnabled: false, // Its keys are the labels' and the channels'.
      tabIndex: -1,
      autoResize: false, // A hidden frame has no size, which would lose the view.
      animationTime: 0.2,
      immediateRender: true,
      imageLoaderLimit: 4, // A browser has six connections, and a vote must find one free.
      maxTilesPerFrame: 4,
      maxImageCacheCount: MOST_TILES,
      timeout: 24 * 3600 * 1000,
      minPixelRatio: Infinity, // until #chooseLevels
      maxZoomPixelRatio: mostScale,
      minZoomImageRatio: 1,
      visibilityRatio: 1,
      zoomPerScroll: 1.3,
      gestureSettingsMouse: gestures,
      gestureSettingsTouch: gestures,
    });
    this.viewer.addHandler("open", () => {
      this.#isOpen = true;
      this.viewer.world.getItemAt(0).addHandler("fully-loaded-change", ({ fullyLoaded }) => this.#become(fullyLoaded ? "sharp" : "loading"));
      page.onOpen();
    });
    const { width, height, tiles } = picture;
    const source = new OpenSeadragon.TileSource({ width, height, tileSize: tiles.side, minLevel: 0, maxLevel: tiles.last_level });
    source.getTileUrl = (...place) => address(picture, ...place);
    source.downloadTileStart = (job) => this.#download(job);
    source.downloadTileAbort = () => {};
    source.hasTransparency = () => false;
    this.viewer.open(source);
  }

  goTo(scale, x, y) {
    if (!this.#isOpen) return;
    const { viewport } = this.viewer;
    const { width, height } = this.picture;
    const { clientWidth, clientHeight } = this.element;
    if (!clientWidth) return;
    this.#chooseLevels(scale);
    viewport.resize(new OpenSeadragon.Point(clientWidth, clientHeight), false);
    viewport.zoomTo((scale * width) / clientWidth, null, true);
    viewport.panTo(new OpenSeadragon.Point(0.5 + x / width, (height / 2 + y) / width), true);
    this.viewer.forceRedraw();
  }

  close() {
    this.#isOpen = false;
    this.#stop.abort();
    this.viewer.destroy();
  }

  async #download(job) {
    const { level, x, y } = job.tile;
    const { picture } = this;
    try {
      let tile = picture.overview;
      if (stepOf(picture, level) < tile.step) {
        if (!picture.ahead.has(job.src)) await picture.next?.fetched; // An answer must find the next image there.
        tile = await tileFrom(await (picture.ahead.get(job.src) ?? fetchPicture(job.src, this.#stop.signal)), picture, level, x, y);
      }
      if (this.#isOpen) job.finish({ ...tile }, null, "planes");
    } catch (error) {
      if (!this.#isOpen) return;
      this.#become("failed");
      job.fail(error.message, null);
    }
  }

  // OpenSeadragon takes the overview for a half of level 1, but it may be finer than that.
  #chooseLevels(scale) {
    const image = this.viewer.world.getItemAt(0);
    const least = overviewWillDo(this.picture, scale) ? Infinity : LEAST_SCALE * devicePixelRatio;
    if (image.minPixelRatio === least) return;
    image.minPixelRatio = least;
    this.viewer.forceRedraw();
  }

  #become(state) {
    if (!this.#isOpen || this.state === "failed") return;
    this.state = state;
    this.viewer.forceRedraw();
    if (state === "sharp") this.page.onSharp();
  }

  #onDraw(tiles) {
    if (!this.#isOpen) return;
    this.tiles = tiles.filter(({ step }) => step < this.picture.overview.step).sort((one, other) => other.step - one.step);
    const { viewport } = this.viewer;
    const { width, height } = this.picture;
    const centre = viewport.getCenter(true);
    const scale = (viewport.getZoom(true) * viewport.getContainerSize().x) / width;
    this.#chooseLevels(scale);
    this.page.onDraw(scale, (centre.x - 0.5) * width, centre.y * width - height / 2);
  }
}

// The least that OpenSeadragon takes for a drawer. It hands over the tiles in view, whenever they or the view change.
function drawerThatCalls(onDraw) {
  return class extends OpenSeadragon.DrawerBase {
    static isSupported() {
      return true;
    }
    getType() {
      return "planes";
    }
    getSupportedDataFormats() {
      return ["planes"];
    }
    _createDrawingElement() {
      return document.createElement("div");
    }
    draw([image]) {
      if (image) onDraw(image.getTilesToDraw().map(({ tile }) => this.getDataToDraw(tile)).filter(Boolean));
    }
    canRotate() {
      return false;
    }
    setImageSmoothingEnabled() {}
    destroy() {
      super.destroy();
    }
  };
}
