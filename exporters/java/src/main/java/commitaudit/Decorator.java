package commitaudit;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;

/** Watches the calls of an interface, whichever methods the application's version of it has. */
abstract class Decorator implements InvocationHandler {
  private final Object target;

  Decorator(Object target) {
    this.target = target;
  }

  /** Null unless the object is one of our proxies. */
  static Decorator behind(Object object) {
    return Proxy.isProxyClass(object.getClass()) && Proxy.getInvocationHandler(object) instanceof Decorator ours ? ours : null;
  }

  abstract Object handle(Method method, Object[] args) throws Throwable;

  final <T> T as(Class<T> type) {
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, this));
  }

  @Override
  public final Object invoke(Object proxy, Method method, Object[] args) throws Throwable {
    return method.getName().equals("equals") ? proxy == args[0] : handle(method, args);
  }

  final Object call(Method method, Object... args) throws Throwable {
    try {
      return method.invoke(target, args);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }
}
