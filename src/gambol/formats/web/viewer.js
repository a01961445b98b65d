/* Plays GLB clips side by side on a lit floor. Used by the studio and by .html previews. */
"use strict";

class Viewer {
  static SPACING_M = 1.4;

  constructor(canvas) {
    this.canvas = canvas;
    this.actors = [];
    this.time = 0;
    this.duration = 0;
    this.playing = true;
    this.follow = true;
    this.onframe = () => {};
    this.renderer = new THREE.WebGLRenderer({ canvas, antialias: true });
    this.renderer.shadowMap.enabled = true;
    this.camera = new THREE.PerspectiveCamera(40, 1, 0.05, 300);
    this.camera.position.set(-2.4, 1.7, 3.6);
    this.controls = new THREE.OrbitControls(this.camera, canvas);
    this.controls.target.set(0, 0.9, 0);
    this.controls.maxPolarAngle = Math.PI / 2;
    this.controls.addEventListener("change", () => (this.stale = true));
    this.#buildScene();
    new ResizeObserver(() => this.#resize()).observe(canvas);
    this.renderer.setAnimationLoop((now) => this.#draw(now));
  }

  #buildScene() {
    const sky = new THREE.Color(0xf2f1ed);
    this.scene = Object.assign(new THREE.Scene(), { background: sky, fog: new THREE.Fog(sky, 14, 45) });
    this.sun = new THREE.DirectionalLight(0xffffff, 2);
    this.sun.castShadow = true;
    this.sun.shadow.mapSize.set(1024, 1024);
    this.floor = new THREE.Mesh(new THREE.PlaneGeometry(100, 100, 20, 20).rotateX(-Math.PI / 2), new THREE.ShadowMaterial({ opacity: 0.2 }));
    this.floor.receiveShadow = true;
    this.floor.add(Viewer.#metreTiles());
    this.path = new THREE.Group();
    this.scene.add(new THREE.HemisphereLight(0xffffff, 0x8a8478, 1.7), this.sun, this.sun.target, this.floor, this.path);
  }

  static #metreTiles() {
    const tile = Object.assign(document.createElement("canvas"), { width: 128, height: 128 });
    const pen = tile.getContext("2d");
    for (const [colour, inset] of [["#c6c2b8", 0], ["#e9e7e1", 1]]) {
      pen.fillStyle = colour;
      pen.fillRect(inset, inset, 128 - 2 * inset, 128 - 2 * inset);
    }
    const wrap = THREE.RepeatWrapping;
    const map = Object.assign(new THREE.CanvasTexture(tile), { wrapS: wrap, wrapT: wrap, anisotropy: 4, colorSpace: THREE.SRGBColorSpace });
    map.repeat.set(100, 100);
    const plane = new THREE.PlaneGeometry(100, 100, 20, 20).rotateX(-Math.PI / 2);
    return new THREE.Mesh(plane, new THREE.MeshBasicMaterial({ map, depthWrite: false }));
  }

  #resize() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
    this.renderer.setSize(width, height, false);
    this.camera.aspect = width / height;
    this.camera.updateProjectionMatrix();
    this.stale = true;
  }

  /** Parse GLB buffers into actors for `show`. */
  static load(buffers) {
    return Promise.all(buffers.map(async (buffer) => {
      const { scene, animations } = await new THREE.GLTFLoader().parseAsync(buffer, "");
      const joints = [];
      scene.traverse((node) => {
        if (node.isMesh) Object.assign(node, { castShadow: true, frustumCulled: false });
        if (node.isBone) joints.push(node);
      });
      const mixer = new THREE.AnimationMixer(scene);
      mixer.clipAction(animations[0]).play();
      return { scene, mixer, joints: joints.length ? joints : [scene], duration: animations[0].duration };
    }));
  }

  show(actors) {
    for (const { scene } of this.actors) {
      this.scene.remove(scene);
      Viewer.#dispose(scene);
    }
    actors.forEach(({ scene }, index) => {
      scene.position.x = (index - (actors.length - 1) / 2) * Viewer.SPACING_M;
      this.scene.add(scene);
    });
    const distance = (count) => 1 + 0.28 * Math.max(count - 1, 0);
    const zoom = distance(actors.length) / distance(this.actors.length);
    this.camera.position.sub(this.controls.target).multiplyScalar(zoom).add(this.controls.target);
    this.actors = actors;
    this.duration = Math.max(...actors.map((actor) => actor.duration));
    this.seek(this.time);
  }

  static #dispose(group) {
    group.traverse((node) => {
      const textures = Object.values(node.material ?? {}).filter((value) => value?.isTexture);
      for (const part of [node.geometry, node.skeleton, node.material, ...textures]) part?.dispose();
    });
  }

  seek(time) {
    this.time = Math.min(Math.max(time, 0), this.duration);
    for (const actor of this.actors) actor.mixer.setTime(Math.min(this.time, actor.duration - 1e-4));
    this.stale = true;
  }

  /** World positions of the first actor's joints. */
  pose() {
    return this.actors[0].joints.map((joint) => joint.getWorldPosition(new THREE.Vector3()).toArray());
  }

  /** The [x, z] on the floor under a pointer event, or null. */
  floorPoint(event) {
    const ray = new THREE.Raycaster();
    const { clientWidth: width, clientHeight: height } = this.canvas;
    ray.setFromCamera(new THREE.Vector2((2 * event.offsetX) / width - 1, 1 - (2 * event.offsetY) / height), this.camera);
    const point = ray.ray.intersectPlane(new THREE.Plane(new THREE.Vector3(0, 1, 0)), new THREE.Vector3());
    return point && [point.x, point.z];
  }

  showPath(waypoints) {
    Viewer.#dispose(this.path);
    this.path.clear();
    const points = [[0, 0], ...waypoints].map(([x, z]) => new THREE.Vector3(x, 0.01, z));
    const color = 0xc4541c;
    for (const point of waypoints.length ? points : []) {
      const dot = new THREE.Mesh(new THREE.CircleGeometry(0.08).rotateX(-Math.PI / 2), new THREE.MeshBasicMaterial({ color }));
      this.path.add(dot.translateOnAxis(point, 1));
    }
    this.path.add(new THREE.Line(new THREE.BufferGeometry().setFromPoints(points), new THREE.LineBasicMaterial({ color })));
    this.stale = true;
  }

  #draw(now) {
    const elapsed = Math.min((now - (this.lastDrawn ?? now)) / 1000, 0.25);
    this.lastDrawn = now;
    if (this.playing && this.duration) this.seek((this.time + elapsed) % this.duration);
    if (!this.stale) return;
    const target = this.controls.target;
    if (this.follow && this.actors.length) {
      const joints = this.actors.flatMap((actor) => actor.joints);
      const bounds = new THREE.Box3().setFromPoints(joints.map((joint) => joint.getWorldPosition(new THREE.Vector3())));
      const gap = bounds.getCenter(new THREE.Vector3()).sub(target).setY(0);
      gap.multiplyScalar(gap.length() > 2 || !this.playing ? 1 : 1 - Math.exp(-5 * elapsed));
      target.add(gap);
      this.camera.position.add(gap);
    }
    this.controls.update();
    this.floor.position.set(Math.round(target.x), 0, Math.round(target.z));
    this.sun.target.position.copy(target);
    this.sun.position.copy(target).add(new THREE.Vector3(-2, 6, 3));
    this.renderer.render(this.scene, this.camera);
    this.stale = false;
    this.onframe();
  }
}
