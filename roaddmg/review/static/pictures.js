// The page's content: one line of gzipped JSON, then one line for each picture, all in base64.

const [packedData, ...pictureLines] = byId("content").textContent.split("\n");
const KEPT_PICTURES = 600;
const decodedPictures = new Map();

async function readData() {
  const bytes = Uint8Array.from(atob(packedData), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const pictureUrl = (index) => `data:image/webp;base64,${pictureLines[index]}`;

/** A picture that is ready to draw, or else null, and `onReady` is called once it is. */
function picture(index, onReady) {
  const image = decodedPictures.get(index) ?? element("img", { src: pictureUrl(index) });
  // A Map keeps its order of insertion, so its first key is the least recently used.
  decodedPictures.delete(index);
  decodedPictures.set(index, image);
  if (decodedPictures.size > KEPT_PICTURES) {
    decodedPictures.delete(decodedPictures.keys().next().value);
  }
  if (image.complete) return image;
  image.addEventListener("load", onReady, { once: true });
  return null;
}
